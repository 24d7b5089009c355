# How the tests on the host reach the router.
apiVersion: v1
kind: Service
metadata:
  name: router-node-port
  namespace: tidegate-system
spec:
  type: NodePort
  selector:
    app.kubernetes.io/name: tidegate-router
  ports:
    - {port: 80, targetPort: http, nodePort: 30080}
