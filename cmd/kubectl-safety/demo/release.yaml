# The output of `helm template` for the next version of the release "shop".
# Its only change is that the PVC "uploads" is now named "shop-uploads".
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shop-uploads
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: reports
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
