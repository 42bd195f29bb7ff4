# Whoever has the built-in role view, edit or admin in a namespace has the same over its PodGroups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-aggregate-to-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [muster.dev], resources: [podgroups, podgroups/status], verbs: [get, list, watch]}
---
# Not the status: it records which queue a run is charged to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-aggregate-to-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true", rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
- {apiGroups: [muster.dev], resources: [podgroups], verbs: [create, update, patch, delete, deletecollection]}
---
# Bound to nobody. See docs/install.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster-viewer}
rules:
- {apiGroups: [muster.dev], resources: [queues, schedulingpolicies], verbs: [get, list, watch]}
---
# Apart from the ClusterRole, where this rule would show every Lease in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-viewer, namespace: muster-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch]}
