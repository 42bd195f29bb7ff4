apiVersion: v1
kind: Service
metadata:
  name: muster
  namespace: muster-system
  labels: {app.kubernetes.io/name: muster}
spec:
  selector: {app.kubernetes.io/name: muster}
  # The metrics matter most while Muster is not ready.
  publishNotReadyAddresses: true
  ports:
  - {name: http, port: 8080, targetPort: http}
