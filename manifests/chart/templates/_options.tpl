{{- /* Each of these changes .objects, a map from "Kind/name", and prints nothing. */ -}}

{{- define "spillway.load" }}
  {{- $chart := first . }}
  {{- range $chart.Files.Get (printf "files/%s.yaml" (last .)) | replace "\r\n" "\n" | splitList "\n---\n" | rest }}
    {{- $object := fromYaml . }}
    {{- $_ := set $chart.objects (printf "%s/%s" $object.kind $object.metadata.name) $object }}
  {{- end }}
{{- end }}

{{- /* Takes a map, the key of a list in it, and items to add. */ -}}
{{- define "spillway.append" }}
  {{- if last . }}
    {{- $_ := set (first .) (index . 1) (concat (get (first .) (index . 1) | default list) (last .)) }}
  {{- end }}
{{- end }}

{{- /* Takes a map, the key of a map in it, and entries to merge. */ -}}
{{- define "spillway.merge" }}
  {{- if last . }}
    {{- $_ := mergeOverwrite (first .) (dict (index . 1) (deepCopy (last .))) }}
  {{- end }}
{{- end }}

{{- /* Takes a pod's spec and an affinity to merge. Nodes that the spec rules out, such as Fargate's, stay ruled out. */ -}}
{{- define "spillway.affinity" }}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
  {{- $added := deepCopy (last . | default dict) }}
  {{- range $ours := dig "affinity" "nodeAffinity" $required "nodeSelectorTerms" list (first .) }}
    {{- range dig "nodeAffinity" $required "nodeSelectorTerms" list $added }}
      {{- include "spillway.append" (list . "matchExpressions" $ours.matchExpressions) }}
    {{- end }}
  {{- end }}
  {{- include "spillway.merge" (list (first .) "affinity" $added) }}
{{- end }}

{{- define "spillway.daemon" }}
  {{- $chart := first . }}
  {{- $workload := get $chart.objects (index . 1) }}
  {{- $values := last . }}
  {{- $pod := $workload.spec.template }}
  {{- $container := first $pod.spec.containers }}

  {{- $image := $chart.Values.image }}
  {{- $_ := set $container "image" (list $image.repository ($image.tag | default $chart.Chart.AppVersion) | compact | join ":") }}
  {{- with $image.digest }}{{ $_ := set $container "image" (printf "%s@%s" $image.repository .) }}{{ end }}
  {{- $_ := set $container "imagePullPolicy" $image.pullPolicy }}
  {{- range $image.pullSecrets }}{{ include "spillway.append" (list $pod.spec "imagePullSecrets" (list (dict "name" .))) }}{{ end }}

  {{- if hasKey $values "replicas" }}{{ $_ := set $workload.spec "replicas" $values.replicas }}{{ end }}
  {{- include "spillway.append" (list $container "args" $values.args) }}
  {{- include "spillway.append" (list $container "env" $values.env) }}
  {{- include "spillway.append" (list $pod.spec "tolerations" $values.tolerations) }}
  {{- include "spillway.merge" (list $container "resources" $values.resources) }}
  {{- include "spillway.merge" (list $pod.spec "nodeSelector" $values.nodeSelector) }}
  {{- include "spillway.affinity" (list $pod.spec $values.affinity) }}
  {{- include "spillway.merge" (list $pod.metadata "labels" $values.podLabels) }}
  {{- include "spillway.merge" (list $pod.metadata "annotations" $values.podAnnotations) }}
{{- end }}

{{- define "spillway.aws" }}
  {{- with .Values.aws.roleARN }}
    {{- $account := get $.objects "ServiceAccount/spillway-scaler" }}
    {{- include "spillway.merge" (list $account.metadata "annotations" (dict "eks.amazonaws.com/role-arn" .)) }}
  {{- end }}
  {{- with .Values.aws.region }}
    {{- $container := first (get $.objects "Deployment/spillway-scaler").spec.template.spec.containers }}
    {{- include "spillway.append" (list $container "env" (list (dict "name" "AWS_REGION" "value" .))) }}
  {{- end }}
{{- end }}

{{- define "spillway.beside" }}
  {{- include "spillway.load" (list . "beside") }}
  {{- $container := first (get .objects "Deployment/spillway-scaler").spec.template.spec.containers }}
  {{- include "spillway.append" (list $container "args" (list "--shield-busy-nodes" "--write-status-configmap=false")) }}
{{- end }}

{{- define "spillway.certManager" }}
  {{- include "spillway.load" (list . "cert-manager") }}
  {{- range list "ClusterRole" "ClusterRoleBinding" "Role" "RoleBinding" }}
    {{- $_ := unset $.objects (printf "%s/spillway-webhook-certs" .) }}
  {{- end }}
  {{- $registration := get .objects "MutatingWebhookConfiguration/spillway-webhook" }}
  {{- include "spillway.merge" (list $registration.metadata "annotations" (dict "cert-manager.io/inject-ca-from" "spillway-system/spillway-webhook")) }}
  {{- $pod := (get .objects "Deployment/spillway-webhook").spec.template.spec }}
  {{- include "spillway.append" (list (first $pod.containers) "args" (list "--cert-dir=/certs")) }}
  {{- include "spillway.append" (list (first $pod.containers) "volumeMounts" (list (dict "name" "certs" "mountPath" "/certs" "readOnly" true))) }}
  {{- include "spillway.append" (list $pod "volumes" (list (dict "name" "certs" "secret" (dict "secretName" "spillway-webhook-tls")))) }}
{{- end }}

{{- define "spillway.monitoring" }}
  {{- include "spillway.load" (list . "monitoring") }}
  {{- $labels := dict "app.kubernetes.io/name" "spillway" "grafana_dashboard" "1" }}
  {{- $_ := set .objects "ConfigMap/spillway-dashboard" (dict "apiVersion" "v1" "kind" "ConfigMap"
        "metadata" (dict "name" "spillway-dashboard" "namespace" "spillway-system" "labels" $labels)
        "data" (dict "spillway.json" (.Files.Get "files/dashboard.json"))) }}
  {{- range list "PodMonitor/spillway" "PrometheusRule/spillway" "ConfigMap/spillway-dashboard" }}
    {{- include "spillway.merge" (list (get $.objects .).metadata "labels" $.Values.monitoring.labels) }}
  {{- end }}
{{- end }}

{{- define "spillway.hostNetwork" }}
  {{- $webhook := (get .objects "Deployment/spillway-webhook").spec }}
  {{- $_ := set $webhook "strategy" (dict "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1)) }}
  {{- $_ := set $webhook.template.spec "hostNetwork" true }}
{{- end }}

{{- /* The scaler's roles name the status ConfigMap, so they follow its flag. If that is repeated, the last one counts. */ -}}
{{- define "spillway.statusConfigMap" }}
  {{- with regexFindAll "--status[-_]config[-_]map[-_]name[= ][^ ]+" (join " " .Values.scaler.args) -1 | last }}
    {{- $name := regexReplaceAll "^[^= ]+." . "" }}
    {{- range concat (get $.objects "ClusterRole/spillway-scaler").rules (get $.objects "Role/spillway-scaler").rules }}
      {{- if has "cluster-autoscaler-status" (.resourceNames | default list) }}
        {{- include "spillway.append" (list . "resourceNames" (list $name)) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Takes a map. Helm drops a null only where it has a default, and the API server would refuse the others. */ -}}
{{- define "spillway.dropNulls" }}
  {{- range $key, $value := . }}
    {{- if kindIs "invalid" $value }}{{ $_ := unset $ $key }}{{ else if kindIs "map" $value }}{{ include "spillway.dropNulls" $value }}{{ end }}
  {{- end }}
{{- end }}

{{- define "spillway.settings" }}
  {{- $specs := dict "NodeGroup" .Values.nodeGroups "PressurePolicy" .Values.pressurePolicies }}
  {{- include "spillway.dropNulls" $specs }}
  {{- range $kind, $named := $specs }}
    {{- range $name, $spec := $named }}
      {{- $metadata := dict "name" $name }}
      {{- /*
      An uninstall must keep a NodeGroup: with the scaler gone, nothing would take back what it records, or its finalizer.
      An upgrade that no longer lists it must delete it. Helm's uninstall reads "keep" in any letter case, its upgrade only in lower case.
      */}}
      {{- if eq $kind "NodeGroup" }}{{ $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "Keep") }}{{ end }}
      {{- $_ := set $.objects (printf "%s/%s" $kind $name) (dict "apiVersion" "spillway.sh/v1alpha1" "kind" $kind "metadata" $metadata "spec" $spec) }}
    {{- end }}
  {{- end }}
  {{- with .Values.expanderPriorities }}
    {{- $metadata := dict "name" "cluster-autoscaler-priority-expander" "namespace" "spillway-system" }}
    {{- $_ := set $.objects (print "ConfigMap/" $metadata.name) (dict "apiVersion" "v1" "kind" "ConfigMap" "metadata" $metadata "data" (dict "priorities" .)) }}
  {{- end }}
{{- end }}

{{- /*
Takes the chart's root and a CRD. Helm has installed crds/ by now, and those are marked for a release called spillway.
A release of another name applies them once as a hook, with its own mark, and adopts them at its first upgrade. That
takes Helm 4's server-side apply. Helm never deletes a hook that is a CRD.
*/ -}}
{{- define "spillway.claimDefinition" }}
  {{- $root := first . }}
  {{- $crd := last . }}
  {{- if and $root.Release.IsInstall (ne $root.Release.Name "spillway") (semverCompare ">=4.0.0-0" $root.Capabilities.HelmVersion.Version) }}
    {{- if eq "spillway" (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name | dig "metadata" "annotations" "meta.helm.sh/release-name" "") }}
      {{- include "spillway.merge" (list $crd.metadata "labels" (dict "app.kubernetes.io/managed-by" "Helm")) }}
      {{- include "spillway.merge" (list $crd.metadata "annotations" (dict "helm.sh/hook" "pre-install"
            "meta.helm.sh/release-name" $root.Release.Name "meta.helm.sh/release-namespace" $root.Release.Namespace)) }}
    {{- end }}
  {{- end }}
{{- end }}
