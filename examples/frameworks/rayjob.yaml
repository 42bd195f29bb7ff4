# Needs KubeRay. The head and `minReplicas` workers are one gang, with no annotation. The third worker is elastic.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: tune}
spec:
  entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          schedulerName: muster
          containers:
          - name: ray-head
            image: rayproject/ray:2.46.0
            resources:
              requests: {cpu: 1}
    workerGroupSpecs:
    - groupName: gpu
      replicas: 3
      minReplicas: 2
      maxReplicas: 3
      rayStartParams: {}
      template:
        spec:
          schedulerName: muster
          containers:
          - name: ray-worker
            image: rayproject/ray:2.46.0
            resources:
              limits: {nvidia.com/gpu: 1}
