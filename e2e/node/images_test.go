//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"

	"spillway.sh/spillway/e2e/internal/lab"
)

const (
	// appImage is busybox. Its name is that of the lab's pods' image, and it serves as the pause image too.
	appImage = "docker.io/library/app:latest"
	// spillwayImage is what the manifests' bare name means to a kubelet.
	spillwayImage = "docker.io/library/spillway:latest"
	imageVersion  = "v0.0.0-node"
)

const appRecipe = `FROM scratch
COPY busybox /bin/busybox
RUN ["/bin/busybox", "--install", "-s", "/bin"]
ENV PATH=/bin
CMD ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]
`

// Nothing can be pulled, so the Dockerfile's builder is busybox with this machine's Go mounted in.
const builderRecipe = `FROM ` + appImage + `
RUN mkdir -p /tmp
COPY ca-certificates.crt /etc/ssl/certs/
ARG GOROOT GOMODCACHE GOCACHE
ENV PATH=/bin:$GOROOT/bin GOMODCACHE=$GOMODCACHE GOCACHE=$GOCACHE GOPROXY=off GOTOOLCHAIN=local
`

// buildImages builds the Dockerfile and appImage, and returns their archives.
func buildImages(l *lab.Lab) []string {
	dir := l.T.TempDir()
	run(l, "cp", find(l, "busybox"), "/etc/ssl/certs/ca-certificates.crt", dir)
	l.Must(os.WriteFile(filepath.Join(dir, "app"), []byte(appRecipe), 0o600))
	l.Must(os.WriteFile(filepath.Join(dir, "builder"), []byte(builderRecipe), 0o600))

	// At their own paths, or the build cache would not match.
	var paths, mounts []string
	for _, name := range []string{"GOROOT", "GOMODCACHE", "GOCACHE"} {
		path := run(l, "go", "env", name)
		paths, mounts = append(paths, "--build-arg="+name+"="+path), append(mounts, "--volume="+path+":"+path)
	}
	buildah := func(args ...string) {
		run(l, "buildah", append([]string{"--storage-driver=vfs", "--root=" + dir + "/storage", "--runroot=" + dir + "/state"}, args...)...)
	}
	build := func(tag, recipe, context string, flags ...string) {
		buildah(append(append([]string{"build", "--isolation=chroot", "--pull-never", "--tag=" + tag, "--file=" + recipe}, flags...), context)...)
	}
	build(appImage, filepath.Join(dir, "app"), dir)
	build("localhost/builder", filepath.Join(dir, "builder"), dir, paths...)
	build(spillwayImage, filepath.Join(l.Tools.Root, "Dockerfile"), l.Tools.Root,
		append(mounts, "--build-arg=BUILDER=localhost/builder", "--build-arg=VERSION="+imageVersion)...)

	var archives []string
	for i, image := range []string{appImage, spillwayImage} {
		archive := fmt.Sprintf("%s/%d.tar", dir, i)
		buildah("push", image, "docker-archive:"+archive+":"+image)
		archives = append(archives, archive)
	}
	return archives
}
