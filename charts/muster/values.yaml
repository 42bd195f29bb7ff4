# What is left empty stays as it is in manifests/deployment.yaml.
image:
  repository: ""  # Required. Build the image from the Dockerfile, and push it to your registry.
  tag: ""  # Default: the chart's appVersion.
imagePullSecrets: []
replicas: null
resources: {}
nodeSelector: {}
tolerations: []
# Names to serve besides muster, such as volcano.
schedulerNames: []
# More arguments for `muster run`.
extraArgs: []
# Send the pods of labelled namespaces to Muster. The cluster must serve MutatingAdmissionPolicy.
admissionPolicy:
  enabled: false
