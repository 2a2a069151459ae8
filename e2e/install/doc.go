// Package install tests what an operator installs: the kustomize base and its options, the chart, the files of
// a release, the alerts and the dashboard.
//
// The chart and kustomize must render the same objects for the base, each option and each example. Helm must install,
// upgrade and uninstall on a real API server. No daemon may have a right that leads to others. A release, unpacked
// outside the clone, must run the main job, and a server-side apply of its files must then meet no conflict.
//
// promtool runs each alert against series that must fire it, and all against a healthy install. Every metric, label and
// value in a query must be in a real scrape or declared in the code. A real Prometheus then scrapes the daemons. It must
// evaluate every rule, and have data for each panel but the two that show evictions and faults.
//
// The release under test is for this machine's platform alone. To test a whole one:
//
//	make release VERSION=v1.2.3 IMAGE=registry.example.com/spillway
//	SPILLWAY_TEST_RELEASE=$PWD/dist/v1.2.3 go test -count=1 -run ReleaseRuns ./e2e/install
package install
