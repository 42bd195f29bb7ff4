# Queue vision borrows the sandbox's idle GPUs with this job, and gives them back when speech needs them.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: sweep}
spec: {minMember: 2, queue: vision}
---
apiVersion: batch/v1
kind: Job
metadata: {name: sweep}
spec:
  parallelism: 2
  completions: 2
  # An eviction is not the job's fault, so it does not count against backoffLimit.
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels: {muster.dev/pod-group: sweep}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 4}
