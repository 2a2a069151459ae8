package lab

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const mib = 1 << 20

// Footprint is what a process has used since it started.
type Footprint struct {
	CPU                  time.Duration
	ResidentMiB, PeakMiB float64
	// PrivateMiB is the resident part that is not the program's file, which the kernel can drop and read again.
	PrivateMiB float64
}

// Footprint asks the kernel, so it costs the process nothing.
func (p *Process) Footprint() (Footprint, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return Footprint{}, err
	}
	status, err := proc.NewStatus()
	// This is clock_getcpuclockid(3). /proc counts in steps of 10 ms.
	var cpu unix.Timespec
	if err := errors.Join(err, unix.ClockGettime(int32(^proc.PID<<3|2), &cpu)); err != nil {
		return Footprint{}, err
	}
	return Footprint{
		CPU: time.Duration(cpu.Nano()), ResidentMiB: float64(status.VmRSS) / mib, PeakMiB: float64(status.VmHWM) / mib, PrivateMiB: float64(status.RssAnon) / mib,
	}, nil
}

// TouchedMiB returns how much of its memory the process used while during ran. The kernel maps
// a program's file in large pieces, so much of what is resident has never been read.
func (p *Process) TouchedMiB(during func() error) (float64, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", proc.PID), []byte("1"), 0), during()); err != nil {
		return 0, err
	}
	rollup, err := proc.ProcSMapsRollup()
	return float64(rollup.Referenced) / mib, err
}
