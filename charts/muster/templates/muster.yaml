{{- /* The chart has no objects of its own. It reads crds/ and manifests/ through the links in files/. */ -}}
{{- $paths := list -}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" -}}
  {{- $paths = append $paths $path -}}
{{- end -}}
{{- $base := .Files.Get "files/manifests/kustomization.yaml" | required "The chart's files/ must link to crds/ and manifests/." -}}
{{- range (fromYaml $base).resources -}}
  {{- $paths = append $paths (printf "files/manifests/%s" .) -}}
{{- end -}}
{{- if .Values.admissionPolicy.enabled -}}
  {{- $paths = append $paths "files/manifests/optional/admission-policy.yaml" -}}
{{- end -}}

{{- range $path := $paths -}}
  {{- range regexSplit "(?m)^---\\s*$" ($.Files.Get $path) -1 -}}
    {{- $object := fromYaml . -}}
    {{- with $object.Error -}}
      {{- fail (printf "%s: %s" $path .) -}}
    {{- end -}}
    {{- $kind := $object.kind | default "" -}}

    {{- if eq $kind "Deployment" -}}
      {{- include "muster.configure" (list $ $object) -}}
    {{- else if eq $kind "CustomResourceDefinition" -}}
      {{- /* As templates they are upgraded, which Helm never does for a chart's crds/. */ -}}
      {{- $_ := merge $object.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) -}}
    {{- else if and (hasPrefix "MutatingAdmissionPolicy" $kind) ($.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/v1/%s" $kind)) -}}
      {{- $_ := set $object "apiVersion" "admissionregistration.k8s.io/v1" -}}
    {{- end -}}

    {{- /* A release cannot own the namespace that holds its record. */ -}}
    {{- if and $kind (not (and (eq $kind "Namespace") (eq $object.metadata.name $.Release.Namespace))) }}
---
{{ toYaml $object }}
    {{- end -}}
  {{- end -}}
{{- end }}
