# Without these, Muster shares one priority level with every other ServiceAccount, and its Lease renewals queue behind
# its own binds: a burst of binds could cost it the lead.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: muster-leases}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: muster, namespace: muster-system}}
    resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], namespaces: [muster-system], verbs: [get, create, update]}
---
# The level that kube-scheduler has.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: muster}
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
  - subjects:
    - {kind: ServiceAccount, serviceAccount: {name: muster, namespace: muster-system}}
    resourceRules:
    - {apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true, verbs: ["*"]}
