package wire

import (
	"maps"
	"net/http"
	"slices"

	"spillway.sh/spillway/e2e/internal/awssim"
)

const vpcID = "vpc-0123456789abcdef0"

var ec2 = protocol{
	service: awssim.EC2,
	reads: map[string]action{
		"DescribeInstances":                        describeInstances,
		"DescribeInstanceTypes":                    describeInstanceTypes,
		"GetInstanceTypesFromInstanceRequirements": getInstanceTypesFromInstanceRequirements,
		"DescribeLaunchTemplateVersions":           describeLaunchTemplateVersions,
		"DescribeSubnets":                          describeSubnets,
		"DescribeSpotFleetRequests":                describeSpotFleetRequests,
		"DescribeSpotFleetInstances":               spotFleet.describeInstances,
		"DescribeSpotFleetRequestHistory":          spotFleet.describeHistory,
		"DescribeFleets":                           describeFleets,
		"DescribeFleetInstances":                   ec2Fleet.describeInstances,
		"DescribeFleetHistory":                     ec2Fleet.describeHistory,
	},
	writes: map[string]action{
		"TerminateInstances":     terminateInstances,
		"ModifySpotFleetRequest": spotFleet.modify,
		"ModifyFleet":            ec2Fleet.modify,
	},
	listInfix: ".", tokenElement: "nextToken",
	missing: "MissingParameter", invalid: "InvalidParameterValue", badToken: "InvalidPaginationToken",
	throttled: "RequestLimitExceeded", throttledStatus: http.StatusServiceUnavailable, denied: "UnauthorizedOperation",
	success: func(action string, reply []element) element {
		return node(action+"Response", append(reply, text("requestId", requestID))...)
	},
	failure: func(e *awssim.Error) element {
		return node("Response", node("Errors", node("Error", text("Code", e.Code), text("Message", e.Message))), text("RequestID", requestID))
	},
}

// idsOrPages reads a list of IDs and the paging parameters, which exclude each other.
func (r *request) idsOrPages(list string) ([]string, pager) {
	ids := r.list(list)
	if len(ids) > 0 && r.has("MaxResults") {
		r.refuse("InvalidParameterCombination", "The parameter %s cannot be used with the parameter MaxResults", list)
	}
	return ids, r.pager("MaxResults", 5, unlimited, 1000)
}

var instanceSelector = selector[*awssim.Instance]{
	fields: map[string]func(*awssim.Instance) string{
		"instance-id":         func(in *awssim.Instance) string { return in.ID },
		"instance-type":       func(in *awssim.Instance) string { return in.Type.Name },
		"instance-state-name": func(in *awssim.Instance) string { return stateName(in.Phase) },
		"instance-lifecycle":  lifecycle,
		"availability-zone":   func(in *awssim.Instance) string { return in.Zone },
		"private-dns-name":    func(in *awssim.Instance) string { return in.Hostname },
		"subnet-id":           func(in *awssim.Instance) string { return awssim.SubnetIn(in.Zone).ID },
	},
	tags: func(in *awssim.Instance) map[string]string { return in.Tags },
}

func describeInstances(r *request) work {
	ids, pages := r.idsOrPages("InstanceId")
	keep := instanceSelector.compile(r, r.filters())
	return func(a *awssim.Account) ([]element, error) {
		instances, err := a.FindInstances(ids)
		if err != nil {
			return nil, err
		}
		if len(ids) == 0 {
			instances = slices.Clone(a.Instances)
		}
		// Two to a reservation, so that a caller must read both levels.
		var reservations []element
		for pair := range slices.Chunk(keep(instances), 2) {
			reservations = append(reservations, node("item",
				text("reservationId", "r"+pair[0].ID[1:]), text("ownerId", accountID), node("instancesSet", each(pair, encodeInstance)...)))
		}
		return pages.page("reservationSet", reservations)
	}
}

func encodeInstance(in *awssim.Instance) element {
	subnet, attached := awssim.SubnetIn(in.Zone), in.Phase != awssim.Terminated
	reason := "Client.UserInitiatedShutdown"
	if in.ChosenBy == awssim.ByReclaim {
		reason = "Server.SpotInstanceTermination"
	}
	return node("item",
		text("instanceId", in.ID), text("instanceType", in.Type.Name), text("architecture", in.Type.Arch), text("imageId", imageID),
		encodeState("instanceState", in.Phase), timestamp("launchTime", in.Launched), optional("instanceLifecycle", lifecycle(in)),
		when(in.ChosenBy != "" && !in.Up(), node("stateReason", text("code", reason), text("message", reason))),
		node("placement", text("availabilityZone", in.Zone), text("availabilityZoneId", subnet.ZoneID), text("tenancy", "default")),
		when(attached, text("privateDnsName", in.Hostname)), when(attached, text("privateIpAddress", in.IP)),
		when(attached, text("subnetId", subnet.ID)), when(attached, text("vpcId", vpcID)),
		encodeTags(in.Tags))
}

func lifecycle(in *awssim.Instance) string {
	if in.Spot {
		return "spot"
	}
	return ""
}

func stateName(phase awssim.Phase) string {
	if phase == awssim.Held {
		phase = awssim.Running
	}
	return string(phase)
}

func encodeState(name string, phase awssim.Phase) element {
	code := map[string]int{"pending": 0, "running": 16, "shutting-down": 32, "terminated": 48}[stateName(phase)]
	return node(name, number("code", code), text("name", stateName(phase)))
}

func encodeTags(tags map[string]string) element {
	return node("tagSet", each(slices.Sorted(maps.Keys(tags)), func(key string) element {
		return node("item", text("key", key), text("value", tags[key]))
	})...)
}

func terminateInstances(r *request) work {
	r.require("InstanceId.1")
	ids := r.listUpTo("InstanceId", 1000)
	return func(a *awssim.Account) ([]element, error) {
		changes, err := a.TerminateInstances(ids)
		return []element{node("instancesSet", each(changes, func(c awssim.StateChange) element {
			return node("item", text("instanceId", c.ID), encodeState("previousState", c.From), encodeState("currentState", c.To))
		})...)}, err
	}
}
