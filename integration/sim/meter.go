package sim

import (
	"math"
	"time"

	"github.com/raysched/raysched/resources"
)

// The resources that are metered. Accelerators of all kinds count as GPUs.
const (
	cpus = iota
	gpus
	memory
)

var meteredNames = [...]string{cpus: resources.CPU, gpus: resources.GPU, memory: resources.Memory}

// load is an amount of each, in a quantity's whole steps so that sums are exact.
type load [len(meteredNames)]float64

func loadOf(v resources.Vector) (l load) {
	for _, a := range v {
		switch {
		case a.Name == resources.CPU:
			l[cpus] = float64(a.Quantity)
		case a.Name == resources.Memory:
			l[memory] = float64(a.Quantity)
		case resources.IsAccelerator(a.Name):
			l[gpus] += float64(a.Quantity)
		}
	}
	return l
}

// reading is the state of the cluster, or its sum over a time.
type reading struct {
	total, used     load
	stranded, nodes float64
	waiting         float64
}

func (r *reading) add(other *reading, times float64) {
	for i := range r.total {
		r.total[i] += other.total[i] * times
		r.used[i] += other.used[i] * times
	}
	r.stranded += other.stranded * times
	r.nodes += other.nodes * times
	r.waiting += other.waiting * times
}

// maxBuckets bounds a run's history. When it is full, each bucket takes twice the time.
const maxBuckets = 512

// meter follows the cluster's use over time.
type meter struct {
	reading
	at   time.Duration
	peak load
	// least is the least that any request for GPUs needs of each resource.
	least load

	buckets []reading
	width   time.Duration
}

func newMeter(entries []*entry) meter {
	m, asked := meter{width: time.Millisecond}, false
	consider := func(need resources.Vector) {
		l := loadOf(need)
		if l[gpus] == 0 {
			return
		}
		for i := range l {
			if !asked || l[i] < m.least[i] {
				m.least[i] = l[i]
			}
		}
		asked = true
	}
	for _, e := range entries {
		if len(e.items) > 0 && e.items[0].group == nil {
			consider(e.Request.Resources)
		}
		for _, b := range e.Group.Bundles {
			consider(b.Resources)
		}
	}
	return m
}

// strandedOn returns a node's free GPUs if it lacks the CPUs or memory for even the
// least request, or they are too few for it.
func (m *meter) strandedOn(n *node) float64 {
	for i, least := range m.least {
		if n.size[i]-n.used[i] < least {
			return n.size[gpus] - n.used[gpus]
		}
	}
	return 0
}

// count adds a node, as it is now, to the cluster, or takes it out.
func (m *meter) count(now time.Duration, n *node, sign float64) {
	m.advance(now)
	m.add(&reading{total: n.size, used: n.used, stranded: m.strandedOn(n), nodes: 1}, sign)
}

func (m *meter) use(now time.Duration, n *node, amounts load, sign float64) {
	if !n.up() {
		return
	}
	m.advance(now)
	m.stranded -= m.strandedOn(n)
	for i, amount := range amounts {
		n.used[i] += sign * amount
		m.used[i] += sign * amount
	}
	m.stranded += m.strandedOn(n)
}

// advance adds the present reading to the history, up to now.
func (m *meter) advance(now time.Duration) {
	if now <= m.at {
		return
	}
	m.notePeak()
	for now > maxBuckets*m.width {
		m.coarsen()
	}
	for m.at < now {
		index := int(m.at / m.width)
		if index == len(m.buckets) {
			m.buckets = append(m.buckets, reading{})
		}
		until := min(now, time.Duration(index+1)*m.width)
		m.buckets[index].add(&m.reading, (until - m.at).Seconds())
		m.at = until
	}
}

func (m *meter) notePeak() {
	for i, used := range m.used {
		m.peak[i] = max(m.peak[i], used)
	}
}

func (m *meter) coarsen() {
	merged := make([]reading, (len(m.buckets)+1)/2, maxBuckets)
	for i := range m.buckets {
		merged[i/2].add(&m.buckets[i], 1)
	}
	m.buckets, m.width = merged, 2*m.width
}

// units converts from a quantity's steps.
func units(steps float64) float64 { return math.Round(max(steps, 0)) / float64(resources.One) }

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return rounded(part / whole)
}

// rounded keeps six decimals, so that a sum's rounding errors do not show.
func rounded(x float64) float64 { return math.Round(x*1e6) / 1e6 }

// report fills in what the meter knows of a run that ended then.
func (m *meter) report(r *Result, end time.Duration) {
	m.advance(end)
	m.notePeak()
	var sum reading
	for i := range m.buckets {
		sum.add(&m.buckets[i], 1)
		var mean reading
		from := time.Duration(i) * m.width
		mean.add(&m.buckets[i], 1/(min(end, from+m.width)-from).Seconds())
		r.History = append(r.History, mean.sample(from))
	}
	if end == 0 {
		sum, r.History = m.reading, []Sample{m.sample(0)}
	}
	for i, name := range meteredNames {
		if sum.total[i] > 0 || m.total[i] > 0 {
			r.Resources = append(r.Resources, Usage{
				Resource: name, Utilisation: ratio(sum.used[i], sum.total[i]),
				Peak: units(m.peak[i]), UsedAtEnd: units(m.used[i]), TotalAtEnd: units(m.total[i]),
			})
		}
	}
	r.StrandedGPUs = Stranded{Share: ratio(sum.stranded, sum.total[gpus]), AtEnd: units(m.stranded)}
	if end > 0 {
		r.StrandedGPUs.Hours = units(sum.stranded / time.Hour.Seconds())
	}
}

func (r *reading) sample(at time.Duration) Sample {
	s := Sample{At: at, Used: map[string]float64{}, Total: map[string]float64{}, Stranded: units(r.stranded), Nodes: r.nodes, Waiting: r.waiting}
	for i, name := range meteredNames {
		s.Used[name], s.Total[name] = units(r.used[i]), units(r.total[i])
	}
	return s
}
