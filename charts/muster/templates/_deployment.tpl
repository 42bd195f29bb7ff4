{{- /* Writes the values into the Deployment. Takes a list of the top context and the Deployment. */ -}}
{{- define "muster.configure" -}}
  {{- $top := first . -}}
  {{- $values := $top.Values -}}
  {{- $spec := (last .).spec -}}
  {{- $pod := $spec.template.spec -}}
  {{- $container := first $pod.containers -}}

  {{- $repository := required "Set image.repository to where you pushed Muster's image." $values.image.repository -}}
  {{- $_ := set $container "image" (printf "%s:%v" $repository ($values.image.tag | default $top.Chart.AppVersion)) -}}
  {{- $args := $container.args -}}
  {{- range $values.schedulerNames -}}
    {{- $args = append $args (printf "--scheduler-name=%s" .) -}}
  {{- end -}}
  {{- $_ = set $container "args" (concat $args $values.extraArgs) -}}
  {{- $_ = mergeOverwrite $container.resources $values.resources -}}
  {{- if not (kindIs "invalid" $values.replicas) -}}
    {{- $_ = set $spec "replicas" $values.replicas -}}
  {{- end -}}
  {{- range $field, $value := pick $values "imagePullSecrets" "nodeSelector" "tolerations" -}}
    {{- if $value -}}
      {{- $_ = set $pod $field $value -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
