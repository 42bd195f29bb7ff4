# Needs Kubeflow's training operator. The parameter server and the two workers are one gang, with no annotation.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata: {name: ranker}
spec:
  tfReplicaSpecs:
    PS:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: tensorflow
            image: busybox
            command: [sleep, "3600"]
            resources:
              requests: {cpu: 1}
    Worker:
      replicas: 2
      template:
        spec:
          schedulerName: muster
          containers:
          - name: tensorflow
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits: {nvidia.com/gpu: 1}
