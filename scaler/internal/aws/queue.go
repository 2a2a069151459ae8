package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/cloud"
)

const longPoll = 20 * time.Second

// Queue is an SQS queue of interruption notices.
type Queue struct {
	provider *Provider
	sqs      *sqs.Client
	// address is a URL, or a name until that has been looked up.
	address string
}

// Message is one message of a Queue. Err says why it holds no notice.
type Message struct {
	cloud.Interruption

	Err     error
	receipt string
}

// Queue returns the queue with that URL or name.
func (p *Provider) Queue(address string) *Queue {
	return &Queue{provider: p, address: address, sqs: sqs.NewFromConfig(p.config, func(o *sqs.Options) {
		if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
			o.HTTPClient = client.WithTimeout(longPoll + attemptTimeout)
		}
	})}
}

// Receive waits a while for messages. It must have returned one before Delete is called.
func (q *Queue) Receive(ctx context.Context) ([]Message, error) {
	if fault := q.provider.checkSetUp(ctx); fault != nil {
		return nil, fault
	}
	if !strings.Contains(q.address, "://") {
		found, err := q.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &q.address})
		if err != nil {
			return nil, err
		}
		q.address = aws.ToString(found.QueueUrl)
	}
	out, err := q.sqs.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &q.address, MaxNumberOfMessages: 10, WaitTimeSeconds: int32(longPoll / time.Second),
	})
	if err != nil {
		return nil, err
	}
	messages := make([]Message, len(out.Messages))
	for i, received := range out.Messages {
		messages[i].receipt = aws.ToString(received.ReceiptHandle)
		messages[i].Interruption, messages[i].Err = parseInterruption(aws.ToString(received.Body))
	}
	return messages, nil
}

// Delete removes a message for good.
func (q *Queue) Delete(ctx context.Context, m Message) error {
	_, err := q.sqs.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &q.address, ReceiptHandle: &m.receipt})
	return err
}

var instanceID = regexp.MustCompile(`^i-[0-9a-f]{8,32}$`)

// parseInterruption reads an EventBridge event.
func parseInterruption(body string) (cloud.Interruption, error) {
	var event struct {
		Source     string    `json:"source"`
		DetailType string    `json:"detail-type"`
		Time       time.Time `json:"time"`
		Detail     struct {
			Instance     string `json:"instance-id"`
			HookInstance string `json:"EC2InstanceId"`
			Hook         string `json:"LifecycleHookName"`
			Group        string `json:"AutoScalingGroupName"`
		} `json:"detail"`
	}
	if err := json.Unmarshal([]byte(body), &event); err != nil {
		return cloud.Interruption{}, fmt.Errorf("it is not an EventBridge event: %.200q", err.Error()) // It may hold the message's own text.
	}
	notice := cloud.Interruption{Instance: cloud.InstanceID(event.Detail.Instance), Time: event.Time}
	switch event.Source + ": " + event.DetailType {
	case "aws.ec2: EC2 Spot Instance Interruption Warning":
		notice.Kind = v1alpha1.InterruptionSpot
	case "aws.ec2: EC2 Instance Rebalance Recommendation":
		notice.Kind = v1alpha1.InterruptionRebalance
	case "aws.autoscaling: EC2 Instance-terminate Lifecycle Action":
		notice.Kind, notice.Instance = v1alpha1.InterruptionHook, cloud.InstanceID(event.Detail.HookInstance)
		if notice.Group, notice.Hook = event.Detail.Group, event.Detail.Hook; !cloud.IsHookName(notice.Hook) {
			return cloud.Interruption{}, errors.New("it names no lifecycle hook")
		}
	default:
		return cloud.Interruption{}, fmt.Errorf("the scaler has no use for %.100q from %.100q", event.DetailType, event.Source)
	}
	if !instanceID.MatchString(string(notice.Instance)) || notice.Time.IsZero() {
		return cloud.Interruption{}, errors.New("it lacks an instance ID or a time")
	}
	return notice, nil
}
