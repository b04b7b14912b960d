# Root mounts the same export, writable, at `eval.kubernetes.folder`.
apiVersion: v1
kind: PersistentVolume
metadata: { name: genie-files }
spec:
  capacity: { storage: 20Gi }
  accessModes: [ReadWriteMany]
  storageClassName: ""
  claimRef: { name: genie-files, namespace: genie-eval }
  # A node must see a folder that root has only just made.
  mountOptions: [lookupcache=none]
  nfs: { server: files.example.org, path: /srv/genie-files }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: genie-files, namespace: genie-eval }
spec:
  accessModes: [ReadWriteMany]
  storageClassName: ""
  volumeName: genie-files
  resources:
    requests: { storage: 20Gi }
