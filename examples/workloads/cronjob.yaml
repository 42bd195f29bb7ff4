# Each run is a gang of its own. To start one now: kubectl create job nightly-now --from=cronjob/nightly
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    metadata:
      annotations: {muster.dev/min-member: all}
    spec:
      parallelism: 2
      completions: 2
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
              limits: {nvidia.com/gpu: 1}
