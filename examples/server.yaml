# A server, and the credentials for its project. docs/servers.md has the fields.
apiVersion: v1
kind: Secret
metadata: {name: cloud-example}
stringData:
  OS_AUTH_URL: https://keystone.example.com:5000/v3
  OS_APPLICATION_CREDENTIAL_ID: replace-me
  OS_APPLICATION_CREDENTIAL_SECRET: replace-me
---
apiVersion: belay.dev/v1alpha1
kind: Server
metadata: {name: db-1}
spec:
  cloud: {secretName: cloud-example}
  image: debian-13
  flavor: m1.small
  network: private
  keyPair: admin
  securityGroups: [default, ssh]
  bootVolume: {sizeGiB: 40, keep: true}
  floatingIP: {mode: Always}
  userData: |
    #cloud-config
    packages: [postgresql]
