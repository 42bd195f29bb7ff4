# Its pods are evicted after 30 minutes. In return it may use room that is held for a larger gang. See docs/time.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: evaluate
  annotations: {muster.dev/min-member: all}
spec:
  parallelism: 2
  completions: 2
  backoffLimit: 0
  template:
    metadata:
      annotations: {muster.dev/max-runtime: 30m}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: train
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 1}
