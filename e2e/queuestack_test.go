package e2e

import (
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/google/go-cmp/cmp"

	"spillway.sh/spillway/e2e/internal/awssim"
	"spillway.sh/spillway/e2e/internal/lab"
)

type bridgeEvent struct {
	Source string          `json:"source"`
	Type   string          `json:"detail-type"`
	Detail json.RawMessage `json:"detail"`
}

// The stack is created in moto, whose EventBridge then routes the simulator's
// events. moto ignores the queue's policy.
func TestQueueStackRoutesInterruptions(t *testing.T) {
	t.Parallel()
	l := lab.New(t, lab.NoInstall, lab.NoScheduler, lab.NoControllers)
	moto := l.Moto()
	outputs := createStack(l, moto, "../manifests/aws/interruption-queue.yaml")
	queue := outputs["QueueURL"]
	if name := queue[strings.LastIndex(queue, "/")+1:]; !strings.HasPrefix(outputs["QueueARN"], "arn:aws:sqs:") || !strings.HasSuffix(outputs["QueueARN"], name) {
		t.Errorf("the outputs %q do not name one queue", outputs)
	}

	var want, got []string
	others := []bridgeEvent{
		{"aws.ec2", "EC2 Instance State-change Notification", []byte(`{"state":"running"}`)},
		{"aws.autoscaling", "EC2 Instance-launch Lifecycle Action", []byte(`{"EC2InstanceId":"i-1"}`)},
		{"com.example", "EC2 Spot Instance Interruption Warning", []byte(`{"instance-id":"i-1"}`)},
	}
	for _, event := range others {
		putEvent(l, moto, event)
	}
	for _, event := range simulatedEvents(l) {
		putEvent(l, moto, event)
		want = append(want, event.Type)
	}
	client := sqs.NewFromConfig(aws.Config{Region: lab.Region, BaseEndpoint: &moto.URL, Credentials: credentials.NewStaticCredentialsProvider("lab", "lab", "")})
	reply, err := client.ReceiveMessage(l.T.Context(), &sqs.ReceiveMessageInput{QueueUrl: &queue, MaxNumberOfMessages: 10})
	l.Must(err)
	for _, message := range reply.Messages {
		var event bridgeEvent
		l.Must(json.Unmarshal([]byte(*message.Body), &event))
		got = append(got, event.Type)
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" || len(want) != 3 {
		t.Errorf("of %d events, the queue got (-want +got):\n%s", len(want), diff)
	}
}

// simulatedEvents returns one event of each kind.
func simulatedEvents(l *lab.Lab) (events []bridgeEvent) {
	sim := awssim.New(awssim.Config{})
	web := sim.AddGroup(awssim.Group{Name: "web", Desired: 1, Spot: true, TerminationHook: time.Hour})
	sim.RecommendRebalance(sim.Instances(web)[0].ID)
	sim.WarnOfReclaim(sim.Instances(web)[0].ID, time.Hour)
	sim.EditGroup(web, func(g *awssim.Group) { g.Desired = 0 })
	for _, message := range sim.Queued() {
		var event bridgeEvent
		l.Must(json.Unmarshal([]byte(message.Body), &event))
		events = append(events, event)
	}
	return events
}

func createStack(l *lab.Lab, moto *lab.Moto, path string) map[string]string {
	template, err := os.ReadFile(path)
	l.Must(err)
	call := func(form url.Values) []byte {
		form.Set("Version", "2010-05-15")
		form.Set("StackName", "interruptions")
		return postToMoto(l, moto, "cloudformation", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
	}
	call(url.Values{"Action": {"CreateStack"}, "TemplateBody": {string(template)}})
	var stack struct {
		Outputs []struct{ OutputKey, OutputValue string } `xml:"DescribeStacksResult>Stacks>member>Outputs>member"`
	}
	l.Must(xml.Unmarshal(call(url.Values{"Action": {"DescribeStacks"}}), &stack))
	outputs := map[string]string{}
	for _, output := range stack.Outputs {
		outputs[output.OutputKey] = output.OutputValue
	}
	return outputs
}

func putEvent(l *lab.Lab, moto *lab.Moto, event bridgeEvent) {
	body, err := json.Marshal(map[string][]map[string]string{"Entries": {{"Source": event.Source, "DetailType": event.Type, "Detail": string(event.Detail)}}})
	l.Must(err)
	postToMoto(l, moto, "events", http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {"AWSEvents.PutEvents"}}, string(body))
}

// postToMoto spares go.mod two SDK clients that only this test would use.
// moto finds the service in the signature, which it does not check.
func postToMoto(l *lab.Lab, moto *lab.Moto, service string, header http.Header, body string) []byte {
	request, err := http.NewRequestWithContext(l.T.Context(), http.MethodPost, moto.URL, strings.NewReader(body))
	l.Must(err)
	request.Header = header
	header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=lab/20260101/"+lab.Region+"/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	l.Must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	l.Must(err)
	l.Must(lab.Want(response.StatusCode == http.StatusOK, "moto's %s answered %s: %s", service, response.Status, reply))
	return reply
}
