# All four pods run in one zone, on as few nodes as they can. See docs/placement.md.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: allreduce}
spec:
  minMember: 4
  topology:
    required: topology.kubernetes.io/zone
    preferred: [kubernetes.io/hostname]
---
apiVersion: batch/v1
kind: Job
metadata: {name: allreduce}
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {muster.dev/pod-group: allreduce}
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
