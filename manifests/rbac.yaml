apiVersion: v1
kind: ServiceAccount
metadata: {name: muster, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list, watch, patch]}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaims/status, resourceclaims/binding], verbs: [patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
- {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
- {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, mpijobs], verbs: [list, watch]}
- {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
- {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
- {apiGroups: [scheduling.volcano.sh, scheduling.run.ai, scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [workloads, podgroups], verbs: [list, watch]}
- {apiGroups: [muster.dev], resources: [podgroups], verbs: [create, update, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [muster.dev], resources: [podgroups/status, queues/status], verbs: [patch]}
- {apiGroups: [muster.dev], resources: [queues], verbs: [create, delete]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
- {apiGroups: [muster.dev], resources: [podgroups, queues, schedulingpolicies], verbs: [list, watch]}
- {apiGroups: [muster.dev], resources: [podgroups/status, queues/status, schedulingpolicies/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster}
subjects:
- {kind: ServiceAccount, name: muster, namespace: muster-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster, namespace: muster-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster, namespace: muster-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster}
subjects:
- {kind: ServiceAccount, name: muster, namespace: muster-system}
