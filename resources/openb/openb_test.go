package openb_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/raysched/raysched/resources"
	"github.com/raysched/raysched/resources/openb"
)

const podHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli"

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "list.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNodesAsASpreadsheetSavesThem(t *testing.T) {
	got, err := openb.ReadNodes(write(t, "\ufeff\"SN\", CPU_Milli ,memory_mib,GPU,Model\r\n\r\na,1500,2,4,T4\r\n  \r\nb,1000,0,0,\r\n,,,,\r\n"))
	want := []openb.Node{
		{Name: "a", Resources: resources.MustVector(map[string]float64{"CPU": 1.5, "memory": 2 << 20, "GPU": 4}), Labels: resources.Labels{resources.LabelAcceleratorType: "T4"}},
		{Name: "b", Resources: resources.MustVector(map[string]float64{"CPU": 1})},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestPodsKeepExactAmountsModelsAndTimes(t *testing.T) {
	got, err := openb.ReadPods(write(t, podHeader+",gpu_spec,creation_time,deletion_time,scheduled_time\np,0,0,1.0,5.7E+02,T4|A10|T4,5,9,\n"))
	want := []openb.Pod{{
		Name:      "p",
		Resources: resources.Vector{{Name: "GPU", Quantity: 5700}},
		Selector:  resources.Selector{{Key: resources.LabelAcceleratorType, Values: []string{"A10", "T4"}}},
		Created:   5 * time.Second, Scheduled: openb.Never, Deleted: 9 * time.Second,
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestErrorsNameFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "list.csv is empty",
		"\xff\xfen\x00":                          "list.csv is not UTF-8",
		"name,cpu_milli\n":                       `list.csv:1: the header has no column "memory_mib"`,
		podHeader + "\n\np,1,1,1\n":              "list.csv:3: 4 fields, but the header has 5",
		podHeader + "\np,-1,1,1,1\n":             "list.csv:2: cpu_milli must be a whole number",
		podHeader + "\np,1,1,1,1001\n":           "list.csv:2: gpu_milli must be a whole number from 0 to 1000",
		podHeader + "\np,1,1,1,1.000\n":          "list.csv:2: gpu_milli must be a whole number",
		podHeader + "\rp,1,1,1,1\r":              "list.csv:1: the lines end in CR alone",
		podHeader + "\np,1,1,2,500\n":            "list.csv:2: gpu_milli must be 1000",
		podHeader + "\n\"p,1,1,2,500\n":          "list.csv: parse error on line 2",
		podHeader + ",gpu_spec\np,1,1,1,1,a b\n": "list.csv:2: bad selector",
	} {
		if _, err := openb.ReadPods(write(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(podHeader + ",gpu_spec,creation_time,deletion_time,scheduled_time\np,500,2,1,570,T4|A10,5,9,\n")
	f.Add("sn,cpu_milli,memory_mib,gpu,model\na,1500,2,4,T4\n")
	f.Fuzz(func(t *testing.T, text string) {
		path := write(t, text)
		pods, podErr := openb.ReadPods(path)
		nodes, nodeErr := openb.ReadNodes(path)
		for _, err := range []error{podErr, nodeErr} {
			if err != nil && !strings.Contains(err.Error(), path) {
				t.Errorf("the error does not name the file: %v", err)
			}
		}
		var all []resources.Vector
		for _, pod := range pods {
			all = append(all, pod.Resources)
		}
		for _, node := range nodes {
			all = append(all, node.Resources)
		}
		for _, amounts := range all {
			if _, err := resources.ParseVector(amounts.Units()); err != nil {
				t.Errorf("%s was read, but is not valid: %v", amounts, err)
			}
		}
	})
}
