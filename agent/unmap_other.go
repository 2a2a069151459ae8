//go:build !linux

package agent

func unmapProgram() error { return nil }
