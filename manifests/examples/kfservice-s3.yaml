apiVersion: v1
kind: Secret
metadata:
  name: model-store
  annotations:
    serving.kubeflow.org/s3-endpoint: s3.example.com
    serving.kubeflow.org/s3-region: eu-west-1
stringData:
  AWS_ACCESS_KEY_ID: YOUR_KEY_ID
  AWS_SECRET_ACCESS_KEY: YOUR_SECRET_KEY
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: model-reader
secrets:
  - name: model-store
---
apiVersion: serving.kubeflow.org/v1alpha1
kind: KFService
metadata:
  name: churn
spec:
  default:
    serviceAccountName: model-reader
    xgboost:
      modelUri: s3://private/churn
