# A gang is a PodGroup, and pods that name it. Apply queues.yaml first.
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: resnet}
spec: {minMember: 2, queue: vision}
---
apiVersion: batch/v1
kind: Job
metadata: {name: resnet}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {muster.dev/pod-group: resnet}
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
---
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: whisper}
spec: {minMember: 4, queue: speech}
---
apiVersion: batch/v1
kind: Job
metadata: {name: whisper}
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels: {muster.dev/pod-group: whisper}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 2}
