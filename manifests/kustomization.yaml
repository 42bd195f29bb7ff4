apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- rbac.yaml
- user-roles.yaml
- flowschema.yaml
- deployment.yaml
- service.yaml
# Build the image from the Dockerfile, push it to your registry, and name it here.
images:
- name: muster
  newName: registry.invalid/muster
  newTag: 0.1.0
