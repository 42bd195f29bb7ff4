# New pods in namespaces labelled muster.dev/default-scheduler=true go to Muster. See docs/install.md.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: muster-default-scheduler}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {muster.dev/default-scheduler: "true"}
      matchExpressions:
      # Muster cannot schedule its own pods, nor those that it needs in order to start.
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [muster-system, kube-system]}
  matchConditions:
  - name: names-no-other-scheduler
    expression: object.spec.?schedulerName.orValue("default-scheduler") == "default-scheduler"
  - name: has-no-node
    expression: object.spec.?nodeName.orValue("") == ""
  - name: not-of-a-daemon-set
    expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
  failurePolicy: Fail
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: '[JSONPatch{op: "add", path: "/spec/schedulerName", value: "muster"}]'
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: muster-default-scheduler}
spec: {policyName: muster-default-scheduler}
