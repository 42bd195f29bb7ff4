# A gang that shares a data set, with a scratch disk for each pod. No pod is bound until all three volumes are ready.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: corpus
  annotations: {sandbox.muster.dev/provision-after: 3s}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 500Gi}
---
apiVersion: muster.dev/v1alpha1
kind: PodGroup
metadata: {name: tokenize}
spec: {minMember: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tokenize}
spec:
  parallelism: 2
  completions: 2
  template:
    metadata:
      labels: {muster.dev/pod-group: tokenize}
    spec:
      schedulerName: muster
      restartPolicy: Never
      terminationGracePeriodSeconds: 2
      containers:
      - name: tokenize
        image: busybox
        command: [sleep, "3600"]
        resources:
          limits: {nvidia.com/gpu: 8}
        volumeMounts:
        - {name: corpus, mountPath: /corpus}
        - {name: scratch, mountPath: /scratch}
      volumes:
      - name: corpus
        persistentVolumeClaim: {claimName: corpus}
      - name: scratch
        ephemeral:
          volumeClaimTemplate:
            spec:
              accessModes: [ReadWriteOnce]
              resources:
                requests: {storage: 100Gi}
