# All four pods start, or none. Muster creates the PodGroup, and it goes when the Job does.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations: {muster.dev/min-member: all}
spec:
  parallelism: 4
  completions: 4
  template:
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
