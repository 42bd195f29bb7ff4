# Needs Kubeflow's MPI operator. The launcher and the two workers are one gang, with no annotation.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: weather}
spec:
  slotsPerWorker: 1
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          schedulerName: muster
          containers:
          - name: launcher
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
          - name: worker
            image: busybox
            command: [sleep, "3600"]
            resources:
              limits: {nvidia.com/gpu: 1}
