# After gangs.yaml, only one of these two pods would fit the sandbox, so neither is bound.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: llama}
spec: {minMember: 2, queue: speech}
---
apiVersion: batch/v1
kind: Job
metadata: {name: llama}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {muster.dev/pod-group: llama}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
