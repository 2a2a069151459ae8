package aws

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// permitAttempts asks permit last of all, once an attempt is signed. A process may be
// deposed while it waits for credentials, or between the SDK's repeats of one call.
func permitAttempts(permit func() error) middleware.FinalizeMiddleware {
	return middleware.FinalizeMiddlewareFunc("SpillwayPermit",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler,
		) (middleware.FinalizeOutput, middleware.Metadata, error) {
			if err := permit(); err != nil {
				return middleware.FinalizeOutput{}, middleware.Metadata{}, cloud.Faultf(reason.APIServerError, "%v", err).With(cloud.Deferred)
			}
			return next.HandleFinalize(ctx, in)
		})
}

// superviseCalls turns a call's error into a *cloud.Fault.
func superviseCalls(observe CallObserver) middleware.InitializeMiddleware {
	return middleware.InitializeMiddlewareFunc("SpillwayFaults",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if withheld, ok := errors.AsType[*cloud.Fault](err); ok {
				return out, metadata, withheld
			}
			service := strings.ToLower(strings.ReplaceAll(awsmiddleware.GetServiceID(ctx), " ", ""))
			action := service + ":" + awsmiddleware.GetOperationName(ctx)
			if err == nil {
				observe(action, nil)
				return out, metadata, nil
			}
			fault := faultOfCall(action, err)
			observe(action, fault)
			return out, metadata, fault
		})
}

// causeOf leaves out request IDs and local ports, so that a lasting fault does
// not rewrite a condition, and repeat every pod's event, at each refresh.
func causeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Sprintf("%s: %.400q", refusal.ErrorCode(), refusal.ErrorMessage())
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up " + lookup.Name
	}
	if connection, ok := errors.AsType[*net.OpError](err); ok {
		return connection.Err.Error()
	}
	return err.Error()
}

func faultOfCall(action string, err error) *cloud.Fault {
	refusal, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return cloud.Faultf(reason.AWSError, "%s got no answer: check the scaler's network path to AWS (%s)", action, causeOf(err)).With(cloud.Uncertain)
	}
	code := refusal.ErrorCode()
	said := causeOf(err)
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled {
		return cloud.Faultf(reason.AWSThrottled, "AWS throttled %s (%s)", action, said).With(cloud.Deferred)
	}
	switch code {
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		// EC2's message ends in a token that differs every time.
		return cloud.Faultf(reason.AccessDenied, "AWS denied %s: allow it in the scaler's IAM policy%s", action, tagAdvice(action))
	case "AuthFailure", "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken", "RequestExpired":
		return cloud.Faultf(reason.NoCredentials, "AWS rejected the scaler's credentials: check its role or keys (%s)", said)
	case "InvalidSpotFleetRequestId.NotFound", "InvalidSpotFleetRequestId.Malformed", "InvalidFleetId.NotFound", "InvalidFleetId.Malformed":
		return cloud.Faultf(reason.GroupNotFound, "%s found no such fleet (%s)", action, said)
	case "ValidationError": // Auto Scaling has this one code for nearly everything.
		if strings.HasPrefix(refusal.ErrorMessage(), "AutoScalingGroup name not found") {
			return cloud.Faultf(reason.GroupNotFound, "%s found no such group (%s)", action, said)
		}
	case "ScalingActivityInProgress", "FleetNotInModifiableState":
		return cloud.Faultf(reason.GroupBusy, "the group is busy, so AWS put off %s (%s)", action, said).With(cloud.Deferred)
	}
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok && response.HTTPStatusCode() >= http.StatusInternalServerError {
		return cloud.Faultf(reason.AWSError, "%s failed inside AWS (%s)", action, said).With(cloud.Uncertain)
	}
	return cloud.Faultf(reason.AWSRefused, "AWS refused %s (%s)", action, said)
}

// tagAdvice is for the writes that the shipped policy allows only on what has the cluster's tag.
func tagAdvice(action string) string {
	const advice = ", and check that %s has the tag that the policy asks for, k8s.io/cluster-autoscaler/<cluster>"
	switch service, operation, _ := strings.Cut(action, ":"); {
	case service == "sqs" || strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "Get"):
		return ""
	case operation == "TerminateInstances":
		return fmt.Sprintf(advice, "each of the fleet's instances")
	default:
		return fmt.Sprintf(advice, "the group")
	}
}

// launchCauses are tried in order. AWS reports a failed launch only in prose.
var launchCauses = []struct {
	reason    reason.Reason
	fragments []string
}{
	{reason.PriceTooLow, []string{"lower than the minimum", "spotmaxpricetoolow", "price-too-low", "less than spot market price", "fleetprogresshalted"}},
	{reason.QuotaExceeded, []string{"are already running", "count exceeded", "limitexceeded", "vcpu limit"}},
	{reason.NoCapacity, []string{"do not have sufficient", "no spot capacity", "unfulfillablecapacity", "insufficientinstancecapacity", "capacity-not-available"}},
	{reason.NoAddresses, []string{"insufficientfreeaddresses", "not enough free addresses"}},
}

func launchCause(message string) reason.Reason {
	message = strings.ToLower(message)
	for _, cause := range launchCauses {
		for _, fragment := range cause.fragments {
			if strings.Contains(message, fragment) {
				return cause.reason
			}
		}
	}
	return reason.LaunchFailed
}
