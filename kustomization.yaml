apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
# One by one, since a kustomization.yaml in crds/ would break `kubectl apply -f crds/`.
- crds/podgroups.yaml
- crds/queues.yaml
- crds/schedulingpolicies.yaml
- manifests
