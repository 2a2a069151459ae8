package agent

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

// unmapProgram takes the program's code and constants out of resident memory. Starting
// runs the initialisers of every command's libraries, which the agent never needs again.
// The pages stay in the kernel's cache, so those that it does need come back without a read.
func unmapProgram() error {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer func() { _ = program.Close() }()
	if program.Type != elf.ET_EXEC { // The addresses of any other kind are not those in its file.
		return nil
	}
	for _, segment := range program.Progs {
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_W != 0 {
			continue
		}
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, uintptr(segment.Vaddr), uintptr(segment.Memsz), unix.MADV_DONTNEED); errno != 0 {
			return errno
		}
	}
	return nil
}
