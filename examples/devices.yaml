# A gang whose pods each claim four large GPUs on one NUMA node. Start the sandbox with `--devices 8`.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: four-gpus}
spec:
  spec:
    devices:
      requests:
      - name: gpus
        exactly:
          deviceClassName: gpu.sandbox.muster.dev
          count: 4
          selectors:
          - cel:
              expression: device.capacity["gpu.sandbox.muster.dev"].memory.isGreaterThan(quantity("40Gi"))
      constraints:
      - matchAttribute: gpu.sandbox.muster.dev/numa
---
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: finetune}
spec: {minMember: 3}
---
apiVersion: batch/v1
kind: Job
metadata: {name: finetune}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {muster.dev/pod-group: finetune}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      resourceClaims:
      - {name: gpus, resourceClaimTemplateName: four-gpus}
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          claims: [{name: gpus}]
