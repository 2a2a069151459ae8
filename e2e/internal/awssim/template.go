package awssim

import (
	"slices"
	"strconv"
)

// Template is a launch template.
type Template struct {
	Name     string
	ID       string            // made up when the template is added
	Versions []TemplateVersion // numbered from 1
	Default  int               // 0 means 1
}

// TemplateVersion is what one version of a template launches.
type TemplateVersion struct {
	Type         string
	Requirements *Requirements // in place of Type
	Arch         Arch          // of the image; it narrows Requirements. Empty means X86.
	DiskGiB      int           // 0 leaves the volume to the image
}

// TemplateRef names a version of a template.
type TemplateRef struct {
	Name    string
	Version string // a number, "$Latest" or "$Default", which is what empty means
}

// Number resolves a version or its alias.
func (t Template) Number(version string) (n int, exists bool) {
	switch version {
	case "", "$Default":
		n = max(t.Default, 1)
	case "$Latest":
		n = len(t.Versions)
	default:
		var err error
		if n, err = strconv.Atoi(version); err != nil {
			return 0, false
		}
	}
	return n, n >= 1 && n <= len(t.Versions)
}

// Template finds a launch template by name.
func (a *Account) Template(name string) (Template, bool) {
	i := slices.IndexFunc(a.Templates, func(t Template) bool { return t.Name == name })
	if i < 0 {
		return Template{}, false
	}
	return a.Templates[i], true
}

func (a *Account) putTemplate(t Template) {
	t.ID = a.newID("lt")
	if old, exists := a.Template(t.Name); exists {
		t.ID = old.ID
	}
	t.Versions = slices.Clone(t.Versions)
	a.Templates = append(slices.DeleteFunc(a.Templates, func(old Template) bool { return old.Name == t.Name }), t)
}

// resolve returns the version that ref means now, and a ref that pins it.
func (a *Account) resolve(ref TemplateRef) (TemplateVersion, TemplateRef, bool) {
	t, _ := a.Template(ref.Name)
	n, exists := t.Number(ref.Version)
	if !exists {
		return TemplateVersion{}, ref, false
	}
	return t.Versions[n-1], TemplateRef{ref.Name, strconv.Itoa(n)}, true
}
