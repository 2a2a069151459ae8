package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"spillway.sh/spillway/certs"
	"spillway.sh/spillway/internal/apiclock"
	"spillway.sh/spillway/internal/daemon"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

type options struct {
	daemon.Options

	listen         string
	url            string
	certDir        string
	steerByDefault bool
}

// Command returns the webhook subcommand.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Hold new pods until the scaler has found them real room",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	o.AddFlags(flags, ":8081")
	flags.StringVar(&o.listen, "listen", ":9443", "host:port that serves admission requests over TLS")
	flags.StringVar(&o.url, "url", "", "outside a cluster: the https URL at which the API server reaches --listen, registered in place of the Service")
	flags.StringVar(&o.certDir, "cert-dir", "", "`folder` with a tls.crt and tls.key that another program renews and registers, such as cert-manager; unset means that the webhook keeps its own")
	flags.BoolVar(&o.steerByDefault, steer.FlagByDefault, true, "steer pods that are neither opted in nor out by spillway.sh/steer")
	return cmd
}

func (o *options) run(ctx context.Context) error {
	serving, listenErr := parseListen(o.listen)
	external, urlErr := parseURL(o.url)
	if err := errors.Join(listenErr, urlErr); err != nil {
		return err
	}
	if o.certDir = lenient.Trim(o.certDir); o.certDir != "" && external != nil {
		return errors.New("with --cert-dir the webhook does not write its registration, so --url has no effect: leave one out")
	}
	config, err := o.RESTConfig()
	if err != nil {
		return err
	}
	clock, err := apiclock.New(config)
	if err != nil {
		return err
	}

	var checks readiness
	mgr, err := o.NewManager(config, manager.Options{Cache: cacheOptions(o.Namespace)}, checks.check)
	if err != nil {
		return err
	}
	view := newCluster(mgr.GetCache(), steer.Settings{OwnNamespace: o.Namespace, ByDefault: o.steerByDefault}, clock.Earliest)
	if err := view.watch(ctx, mgr.GetCache()); err != nil {
		return fmt.Errorf("watch the cluster at %s: %w", config.Host, err)
	}
	certificate, trusted, err := o.certificates(mgr, external, clock.Earliest)
	if err != nil {
		return err
	}
	api, err := daemon.NewClient(mgr, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	gates := &sweeper{cluster: view, api: api}
	serving.TLSOpts = append(serving.TLSOpts, func(c *tls.Config) { c.GetCertificate = certificate })
	server := ctrlwebhook.NewServer(serving)
	server.Register("/", &handler{observe: view.observe, deleting: gates.releaseForDeletion, dryRun: o.DryRun}) // Any path, so that --url may have one.
	checks = readiness{view.ready, clock.Ready, trusted, server.StartedChecker()}

	if err := errors.Join(mgr.Add(clock), mgr.Add(server), mgr.Add(gates), registerMetrics(view)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// certificates returns the callback for TLS, and a check that passes once there is something to serve.
func (o *options) certificates(mgr manager.Manager, external *url.URL, now func() (time.Time, bool)) (func(*tls.ClientHelloInfo) (*tls.Certificate, error), healthz.Checker, error) {
	if o.certDir == "" {
		return certs.Keep(mgr, o.Namespace, external, now)
	}
	certificate, err := certs.Follow(mgr, o.certDir)
	return certificate, healthz.Ping, err
}

// readiness reports the first check that fails.
type readiness []healthz.Checker

func (r *readiness) check(req *http.Request) error {
	for _, check := range *r {
		if err := check(req); err != nil {
			return err
		}
	}
	return nil
}

func registerMetrics(view *cluster) error {
	// Start these series at zero, or an alert on their rate would not see the first failure.
	for _, failure := range []reason.Reason{
		reason.WebhookNotSynced, reason.WebhookTimeUnknown, reason.UnreadableRequest,
		reason.PodTooLarge, reason.ReleaseRefused, reason.WebhookPanicked,
	} {
		admissions.WithLabelValues(string(failure), "false")
	}
	for _, why := range []reason.Reason{reason.HoldingOff, reason.ReleaseRefused, reason.MaxWaitReached} {
		sweptPods.WithLabelValues(string(why))
	}
	closed := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "spillway_webhook_closed_nodes",
		Help: "Nodes that this replica sees with the taint spillway.sh/cpu-pressure.",
	}, func() float64 { return float64(view.softTaint.Load()) })
	gated := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "spillway_webhook_gated_pods",
		Help: "Pods that this replica sees with the gate spillway.sh/hold.",
	}, func() float64 { return float64(len(view.gatedPods())) })
	register := metrics.Registry.Register
	return errors.Join(register(admissions), register(sweptPods), register(closed), register(gated))
}

func parseListen(text string) (ctrlwebhook.Options, error) {
	host, port, err := net.SplitHostPort(lenient.Trim(text))
	if err != nil || !isPort(port) {
		return ctrlwebhook.Options{}, fmt.Errorf("--listen %q is not host:port with a port from 1 to 65535, such as :9443", text)
	}
	number, err := strconv.Atoi(port)
	return ctrlwebhook.Options{Host: host, Port: number}, err
}

// parseURL accepts what the API server accepts in a registration. It returns nil for no URL.
func parseURL(text string) (*url.URL, error) {
	if lenient.Trim(text) == "" {
		return nil, nil
	}
	u, err := url.Parse(lenient.Trim(text))
	if err != nil || u.Scheme != "https" || !isHost(u.Hostname()) || (u.Port() != "" && !isPort(u.Port())) {
		return nil, fmt.Errorf("--url %q is not an https URL with a host, such as https://192.0.2.1:9443", text)
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, fmt.Errorf("--url %q has a user, a query or a fragment, which the API server refuses: leave it out", u.Redacted())
	}
	return u, nil
}

func isHost(text string) bool {
	return net.ParseIP(text) != nil || len(validation.IsDNS1123Subdomain(strings.ToLower(text))) == 0
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
