package lab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"spillway.sh/spillway/e2e/internal/awssim"
)

const motoVersion = "5.1"

// SetUpMoto installs moto unless an earlier run did. Give it to [Main].
func SetUpMoto(ctx context.Context) error {
	_, err := motoPrograms(ctx)
	return err
}

func motoPrograms(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("micromamba"); err == nil {
		return Conda(ctx, "moto-server-"+motoVersion, "moto="+motoVersion, "flask", "flask-cors", "jsonpath-ng")
	}
	dir, err := cached("moto-"+motoVersion+"-venv", func(dir string) error {
		fmt.Fprintf(os.Stderr, "lab: installing moto %s with pip into %s, once.\n", motoVersion, dir)
		for _, args := range [][]string{
			{"python3", "-m", "venv", dir},
			{filepath.Join(dir, "bin", "pip"), "install", "--quiet", "moto[server]==" + motoVersion + ".*"},
		} {
			if out, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("the tests need moto, and so micromamba or python3 with venv: install one of them. %s: %w\n%s", strings.Join(args, " "), err, out)
			}
		}
		return nil
	})
	return filepath.Join(dir, "bin"), err
}

// Moto is a running moto, an imitation of AWS that shares no code and no
// author with awssim. The instances of the groups that are added through it
// join the cluster. Its methods fail the test.
type Moto struct {
	URL         string
	AutoScaling *autoscaling.Client
	EC2         *ec2.Client

	lab    *Lab
	joiner *joiner
	mu     sync.Mutex
	fleets []string
}

// Moto starts moto on loopback. It and its nodes end with the test.
func (l *Lab) Moto() *Moto {
	l.T.Helper()
	ctx := l.T.Context()
	programs, err1 := motoPrograms(ctx)
	address, err2 := l.FreeAddress()
	l.Must(errors.Join(err1, err2))
	host, port, _ := strings.Cut(address, ":")
	// Loading its catalogue of images costs seconds, and it does not check image IDs.
	env := []string{"MOTO_EC2_LOAD_DEFAULT_AMIS=false"}
	process, err := l.StartProcess("moto", env, filepath.Join(programs, "moto_server"), "--host="+host, "--port="+port)
	l.Must(err)
	l.T.Cleanup(process.Kill)

	m := &Moto{URL: "http://" + address, lab: l}
	l.Must(process.WaitFor(ctx, func() error {
		_, err := get(ctx, http.DefaultClient, m.URL+"/moto-api/")
		return err
	}))
	config := aws.Config{Region: Region, BaseEndpoint: &m.URL, Credentials: credentials.NewStaticCredentialsProvider("lab", "lab", "")}
	m.AutoScaling, m.EC2 = autoscaling.NewFromConfig(config), ec2.NewFromConfig(config)
	m.joiner = l.startJoiner(5*pollInterval, m.instances)
	l.T.Cleanup(func() { l.stopJoiner(m.joiner) })
	return m
}

// Scaler starts a scaler that takes moto for AWS.
func (m *Moto) Scaler(args ...string) *Daemon {
	m.lab.T.Helper()
	return m.lab.Start(Spec{Command: "scaler", Args: args, Env: []string{"AWS_ENDPOINT_URL=" + m.URL}})
}

// WaitNodes is [AWS.WaitNodes].
func (m *Moto) WaitNodes(group string, count int) []awssim.Instance {
	m.lab.T.Helper()
	return m.lab.waitJoined(m.joiner, group, count)
}
