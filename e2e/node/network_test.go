//go:build node

package node

import (
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/lab"
)

const nodeIP = "10.250.0.1"

// Pods get routes to the node, to Services and to each other, and no default
// route. The node has none either, so instance metadata is out of reach twice over.
const podNetwork = `{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "ptp", "ipam": {
	"type": "host-local", "subnet": "10.251.0.0/24", "routes": [{"dst": "` + nodeIP + `/32"}, {"dst": "10.96.0.0/16"}]}}]}`

// startServices adds what real pods need and the lab's cluster lacks: the API
// server's CA in each namespace, endpoints, and the way to the API server.
func startServices(l *lab.Lab) {
	ca := filepath.Join(l.Dir, "root-ca.crt")
	l.Must(os.WriteFile(ca, l.Config.CAData, 0o600))
	_, err := l.StartProcess("kube-controller-manager", nil, filepath.Join(l.Tools.Kubernetes, "kube-controller-manager"),
		"--kubeconfig="+l.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--root-ca-file="+ca,
		"--controllers=endpointslice-controller,root-ca-certificate-publisher-controller")
	l.Must(err)
	expose(l, l.Config.Host, lab.APIServiceIP, 443)
}

// expose makes a server on loopback reachable for pods, and returns its address for them.
func expose(l *lab.Lab, server, ip string, port int32) string {
	target, err := url.Parse(server)
	l.Must(err)
	return forward(l, ip, port, func() (string, error) { return target.Host, nil })
}

// proxyService does kube-proxy's work for a Service of Spillway's with one port.
func proxyService(l *lab.Lab, name string) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: lab.SystemNamespace, Name: name}}
	l.Get(service)
	forward(l, service.Spec.ClusterIP, service.Spec.Ports[0].Port, func() (string, error) {
		var slices discoveryv1.EndpointSliceList
		err := l.Client.List(l.T.Context(), &slices, client.InNamespace(lab.SystemNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: name})
		for _, slice := range slices.Items {
			for _, endpoint := range slice.Endpoints {
				if *endpoint.Conditions.Ready && len(slice.Ports) > 0 {
					return hostPort(endpoint.Addresses[0], *slice.Ports[0].Port), nil
				}
			}
		}
		return "", errors.Join(err, errors.New("no ready endpoint"))
	})
}

func hostPort(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }

func forward(l *lab.Lab, ip string, port int32, target func() (string, error)) string {
	run(l, "ip", "address", "replace", ip+"/32", "dev", "lo")
	listener, err := new(net.ListenConfig).Listen(l.T.Context(), "tcp", hostPort(ip, port))
	l.Must(err)
	l.T.Cleanup(func() { _ = listener.Close() })
	relay := func(in net.Conn) {
		defer func() { _ = in.Close() }() // On an error, that is the client's answer.
		address, err := target()
		if err != nil {
			return
		}
		out, err := new(net.Dialer).DialContext(l.T.Context(), "tcp", address)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
		_, _ = io.Copy(in, out)
	}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			go relay(in)
		}
	}()
	return listener.Addr().String()
}
