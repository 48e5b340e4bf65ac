//go:build ray

package stockray

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/raysched/raysched/proto/autoscalerpb"
	_ "github.com/raysched/raysched/proto/raypb"
	_ "github.com/raysched/raysched/proto/syncerpb"
)

// TestProtocolIsRays checks that everything our copies of Ray's protocol declare
// is declared alike by the installed Ray, which may declare more.
func TestProtocolIsRays(t *testing.T) {
	theirs := installedProtocol(t)
	for _, folder := range []string{"raypb", "autoscalerpb", "syncerpb"} {
		sources, err := filepath.Glob(filepath.Join("../../proto", folder, "*.proto"))
		if err != nil || len(sources) == 0 {
			t.Fatalf("found no protocol files in %s: %v", folder, err)
		}
		for _, source := range sources {
			name := path.Join(folder, filepath.Base(source))
			t.Run(name, func(t *testing.T) {
				ours, err := protoregistry.GlobalFiles.FindFileByPath(name)
				if err != nil {
					t.Fatalf("%v; run make generate", err)
				}
				compareDeclarations(t, ours, theirs)
			})
		}
	}
}

func installedProtocol(t *testing.T) *protoregistry.Files {
	dump := exec.CommandContext(t.Context(), "python", "bin/descriptors.py")
	dump.Stderr = os.Stderr
	encoded, err := dump.Output()
	if err != nil {
		t.Fatal(err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(encoded, &set); err != nil {
		t.Fatal(err)
	}
	// The set leaves out protobuf's own types, whose names are all that is compared.
	files, err := protodesc.FileOptions{AllowUnresolvable: true}.NewFiles(&set)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func compareDeclarations(t *testing.T, parent protoreflect.Descriptor, theirs *protoregistry.Files) {
	for _, ours := range declaredIn(parent) {
		if their, err := theirs.FindDescriptorByName(ours.FullName()); err != nil {
			t.Errorf("Ray has no %s", ours.FullName())
		} else if got, want := signature(ours), signature(their); got != want {
			t.Errorf("%s is %q, but in Ray it is %q", ours.FullName(), got, want)
		}
		compareDeclarations(t, ours, theirs)
	}
}

func declaredIn(parent protoreflect.Descriptor) []protoreflect.Descriptor {
	switch d := parent.(type) {
	case protoreflect.FileDescriptor:
		return appendDescriptors(appendDescriptors(appendDescriptors(nil, d.Services()), d.Messages()), d.Enums())
	case protoreflect.MessageDescriptor:
		return appendDescriptors(appendDescriptors(appendDescriptors(nil, d.Fields()), d.Messages()), d.Enums())
	case protoreflect.ServiceDescriptor:
		return appendDescriptors(nil, d.Methods())
	case protoreflect.EnumDescriptor:
		return appendDescriptors(nil, d.Values())
	}
	return nil
}

type descriptorList[D protoreflect.Descriptor] interface {
	Len() int
	Get(int) D
}

func appendDescriptors[D protoreflect.Descriptor](all []protoreflect.Descriptor, list descriptorList[D]) []protoreflect.Descriptor {
	for i := range list.Len() {
		all = append(all, list.Get(i))
	}
	return all
}

// signature says all that matters on the wire about one declaration, apart from
// what is declared inside it.
func signature(declaration protoreflect.Descriptor) string {
	switch d := declaration.(type) {
	case protoreflect.FieldDescriptor:
		return fieldSignature(d)
	case protoreflect.MethodDescriptor:
		stream := map[bool]string{true: "stream "}
		return fmt.Sprintf("rpc (%s%s) returns (%s%s)",
			stream[d.IsStreamingClient()], d.Input().FullName(), stream[d.IsStreamingServer()], d.Output().FullName())
	case protoreflect.EnumValueDescriptor:
		return fmt.Sprintf("%s = %d", d.Parent().FullName(), d.Number())
	}
	return fmt.Sprintf("%T", declaration)
}

func fieldSignature(field protoreflect.FieldDescriptor) string {
	words := []string{field.Cardinality().String(), field.Kind().String()}
	if message := field.Message(); message != nil {
		words = append(words, string(message.FullName()))
	}
	if enum := field.Enum(); enum != nil {
		words = append(words, string(enum.FullName()))
	}
	if field.HasPresence() {
		words = append(words, "with presence")
	}
	if oneof := field.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		words = append(words, "in oneof", string(oneof.Name()))
	}
	return fmt.Sprintf("%s = %d", strings.Join(words, " "), field.Number())
}
