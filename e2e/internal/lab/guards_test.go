package lab

import "testing"

// No process starts here: only the settings are judged.
func TestSettingsThatLeaveLoopbackAreRefused(t *testing.T) {
	for setting, allowed := range map[string]bool{
		"AWS_ENDPOINT_URL=http://127.0.0.1:4000":          true,
		"AWS_ACCESS_KEY_ID=":                              true,
		"AWS_ENDPOINT_URL=":                               false,
		"AWS_ENDPOINT_URL=http://127.0.0.1.aws.invalid":   false,
		"AWS_ENDPOINT_URL_EC2=https://ec2.aws.invalid":    false,
		"AWS_ENDPOINT_URL=http://127.0.0.1@cloud.invalid": false,
		"AWS_EC2_METADATA_DISABLED=":                      false,
	} {
		if _, err := (&Cluster{}).environment([]string{setting}); (err == nil) != allowed {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}
