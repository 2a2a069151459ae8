# An m5.2xlarge as EKS registers it. Its list of images is added in code.
metadata:
  name: model
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    kubernetes.io/hostname: model
    beta.kubernetes.io/arch: amd64
    beta.kubernetes.io/os: linux
    beta.kubernetes.io/instance-type: m5.2xlarge
    node.kubernetes.io/instance-type: m5.2xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    pool: model
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
status:
  capacity: {cpu: "8", memory: 31457Mi, ephemeral-storage: 20Gi, pods: "58", hugepages-1Gi: "0", hugepages-2Mi: "0"}
  allocatable: {cpu: 7910m, memory: 30464Mi, ephemeral-storage: 17Gi, pods: "58", hugepages-1Gi: "0", hugepages-2Mi: "0"}
  addresses: [{type: InternalIP, address: 10.0.0.1}, {type: Hostname, address: model}]
  daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
  conditions:
  - {type: MemoryPressure, status: "False", reason: KubeletHasSufficientMemory, lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: DiskPressure, status: "False", reason: KubeletHasNoDiskPressure, lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: PIDPressure, status: "False", reason: KubeletHasSufficientPID, lastTransitionTime: "2026-01-01T00:00:00Z"}
  - {type: Ready, status: "True", reason: KubeletReady, lastTransitionTime: "2026-01-01T00:00:00Z"}
  nodeInfo:
    architecture: amd64
    operatingSystem: linux
    osImage: Amazon Linux 2023
    kernelVersion: 6.12.40
    containerRuntimeVersion: containerd://2.1.4
    kubeletVersion: v1.34.3
