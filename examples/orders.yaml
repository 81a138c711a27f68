# Installs the chart in orders/chart, with its upgrades protected. It needs a Repository main, and:
#
#   kubectl create secret generic orders --from-literal password=CHOOSE-ONE
#   for v in 1.0.0 2.0.0; do helm package orders/chart --version $v && kubectl create configmap orders-$v --from-file orders-$v.tgz; done
#
# Write some orders, and then change the ConfigMap's name to orders-2.0.0. That version drops a column and never becomes ready.
apiVersion: belay.dev/v1alpha1
kind: Module
metadata: {name: orders}
spec:
  helm:
    configMapRef: {name: orders-1.0.0}
  timeout: 2m
  protect:
    onFailure: Restore
    action:
      blueprint: postgres
      repository: main
      object: {kind: StatefulSet, name: orders-db}
