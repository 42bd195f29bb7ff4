# Closes the two ways by which a pod of Muster's could escape its queue's terms. See docs/teams.md.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: muster-hard-limits}
spec:
  matchConstraints:
    # Not the subresources: Muster's own writes go to pods/binding and pods/status.
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  matchConditions:
  # Add any name that Muster serves through --scheduler-name.
  - name: is-for-muster
    expression: object.spec.?schedulerName.orValue("") in ["muster"]
  failurePolicy: Fail
  validations:
  - expression: oldObject != null || object.spec.?nodeName.orValue("") == ""
    message: A pod for Muster may not have a nodeName. Select the node with the label kubernetes.io/hostname.
  - expression: >-
      oldObject == null ||
      object.metadata.?annotations[?"muster.dev/bound"].orValue("") ==
      oldObject.metadata.?annotations[?"muster.dev/bound"].orValue("")
    message: Only Muster writes the annotation muster.dev/bound.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: muster-hard-limits}
spec: {policyName: muster-hard-limits, validationActions: [Deny]}
