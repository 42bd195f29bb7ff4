# Needs the JobSet controller. The five pods of its three Jobs are one gang, with no annotation.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: pretrain}
spec:
  replicatedJobs:
  - name: driver
    replicas: 1
    template:
      spec:
        parallelism: 1
        completions: 1
        template:
          spec:
            schedulerName: muster
            restartPolicy: Never
            containers:
            - name: driver
              image: busybox
              command: [sleep, "3600"]
              resources:
                requests: {cpu: 1}
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 2
        completions: 2
        template:
          spec:
            schedulerName: muster
            restartPolicy: Never
            containers:
            - name: workers
              image: busybox
              command: [sleep, "3600"]
              resources:
                limits: {nvidia.com/gpu: 1}
