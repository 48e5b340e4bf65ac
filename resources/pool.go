package resources

import (
	"math"
	"slices"
)

// Pool is the books of one node or bundle: how much of each resource is free
// and, for accelerators, on which device.
type Pool struct {
	stocks []stock
}

type stock struct {
	name        string
	total, free Quantity
	devices     []Quantity // what is free on each; nil unless an accelerator
}

// Grant is what one piece of work took from a pool.
type Grant struct {
	Amounts Vector
	Devices []Share
}

// Share is a part, or all, of one device.
type Share struct {
	Name     string
	Device   int
	Quantity Quantity
}

// NewPool returns a pool in which all of total is free.
func NewPool(total Vector) *Pool {
	p := &Pool{stocks: make([]stock, len(total))}
	for i, a := range total {
		s := stock{name: a.Name, total: a.Quantity, free: a.Quantity}
		if IsAccelerator(a.Name) {
			for left := min(a.Quantity, Units(MaxDevices)); left > 0; left -= One {
				s.devices = append(s.devices, min(left, One))
			}
		}
		p.stocks[i] = s
	}
	return p
}

// Clone returns an independent copy.
func (p *Pool) Clone() *Pool {
	clone := &Pool{stocks: slices.Clone(p.stocks)}
	for i := range clone.stocks {
		clone.stocks[i].devices = slices.Clone(clone.stocks[i].devices)
	}
	return clone
}

func (p *Pool) find(name string) *stock {
	for i := range p.stocks {
		if p.stocks[i].name == name {
			return &p.stocks[i]
		}
	}
	return nil
}

// Free returns how much of a resource is free, summed over devices. It is
// negative after [Pool.Claim] has taken more than there was.
func (p *Pool) Free(name string) Quantity {
	if s := p.find(name); s != nil {
		return s.free
	}
	if IsImplicit(name) {
		return One
	}
	return 0
}

// Available returns all that is free of the declared resources.
func (p *Pool) Available() Vector {
	free := make(Vector, 0, len(p.stocks))
	for _, s := range p.stocks {
		if s.free > 0 && !IsImplicit(s.name) {
			free = append(free, Amount{s.name, s.free})
		}
	}
	return free
}

// Devices returns what is free on each device of an accelerator. The caller
// must not change the slice, or keep it across a change to the pool.
func (p *Pool) Devices(name string) []Quantity {
	if s := p.find(name); s != nil {
		return s.devices
	}
	return nil
}

// AppendLargest appends, for each resource in the books, the largest amount
// that [Pool.Has]. It is zero or less for one that is used up.
func (p *Pool) AppendLargest(amounts []Amount) []Amount {
	for i := range p.stocks {
		amounts = append(amounts, Amount{p.stocks[i].name, p.stocks[i].largest()})
	}
	return amounts
}

func (s *stock) largest() Quantity {
	if s.devices == nil {
		return s.free
	}
	var whole, sliver Quantity
	for _, free := range s.devices {
		whole += max(free, 0) / One * One
		sliver = max(sliver, free)
	}
	return min(s.free, max(whole, sliver))
}

// AppendDevicesAfter appends what [Pool.Devices] would return if an amount,
// which must be free in sum, were taken.
func (p *Pool) AppendDevicesAfter(devices []Quantity, taken Amount) []Quantity {
	start := len(devices)
	devices = append(devices, p.Devices(taken.Name)...)
	after := stock{devices: devices[start:]}
	for left := taken.Quantity; left > 0 && len(after.devices) > 0; {
		_, part := after.takePart(left)
		left -= part
	}
	return devices
}

// Fits reports whether [Pool.Take] would succeed.
func (p *Pool) Fits(need Vector) bool {
	_, short := p.Lacks(need)
	return !short
}

// Lacks returns the first amount of need that could not be taken, if there is one.
func (p *Pool) Lacks(need Vector) (Amount, bool) {
	for _, a := range need {
		if !p.Has(a) {
			return a, true
		}
	}
	return Amount{}, false
}

// Has reports whether one amount could be taken. Free slivers of several
// devices do not add up to a larger request.
func (p *Pool) Has(need Amount) bool {
	s := p.find(need.Name)
	switch {
	case s == nil:
		return need.Quantity <= One && IsImplicit(need.Name)
	case s.free < need.Quantity:
		return false
	}
	return s.devices == nil || s.copies(need.Quantity) > 0
}

// Copies returns how many times over need could be taken.
func (p *Pool) Copies(need Vector) int {
	copies := math.MaxInt32
	for _, a := range need {
		if s := p.find(a.Name); s != nil {
			copies = min(copies, s.copies(a.Quantity))
		} else {
			copies = min(copies, int(p.Free(a.Name)/a.Quantity))
		}
	}
	return copies
}

func (s *stock) copies(need Quantity) int {
	if s.devices == nil {
		return int(max(s.free, 0) / need)
	}
	count := 0
	for _, free := range s.devices {
		count += int(max(free, 0) / min(need, One))
	}
	return count / int((need+One-1)/One)
}

// Take takes all of need or nothing. Like a raylet, it gives a whole request
// the first untouched devices and a fraction the tightest device that holds it.
func (p *Pool) Take(need Vector) (Grant, bool) {
	if !p.Fits(need) {
		return Grant{}, false
	}
	grant := Grant{Amounts: need}
	for _, a := range need {
		grant.Devices = p.open(a.Name).take(a.Quantity, grant.Devices)
	}
	return grant, true
}

// TakeUpTo takes as much of limit as is free. It stands in for use of which
// only the sum is known, so it gathers slivers where no device holds the rest.
func (p *Pool) TakeUpTo(limit Vector) Grant {
	var grant Grant
	for _, a := range limit {
		if a.Quantity = min(a.Quantity, p.Free(a.Name)); a.Quantity > 0 {
			grant.Amounts = append(grant.Amounts, a)
			grant.Devices = p.open(a.Name).take(a.Quantity, grant.Devices)
		}
	}
	return grant
}

// take removes an amount that is free in sum, and appends the devices it used.
func (s *stock) take(amount Quantity, shares []Share) []Share {
	s.free -= amount
	for s.devices != nil && amount > 0 {
		device, part := s.takePart(amount)
		amount -= part
		shares = append(shares, Share{s.name, device, part})
	}
	return shares
}

// takePart takes as much of an amount as one device gives.
func (s *stock) takePart(amount Quantity) (device int, part Quantity) {
	device = s.deviceFor(min(amount, One))
	part = min(amount, s.devices[device])
	s.devices[device] -= part
	return device, part
}

// deviceFor returns the tightest device that holds need, or else the roomiest.
func (s *stock) deviceFor(need Quantity) int {
	best := 0
	for i, free := range s.devices {
		if held := s.devices[best]; held < need && free > held || need <= free && free < held {
			best = i
		}
	}
	return best
}

// Claim takes exactly what a grant names, free or not. It restores a grant
// that was made earlier.
func (p *Pool) Claim(grant Grant) { p.adjust(grant, -1) }

// Give returns a grant to the pool.
func (p *Pool) Give(grant Grant) { p.adjust(grant, +1) }

func (p *Pool) adjust(grant Grant, sign Quantity) {
	for _, a := range grant.Amounts {
		s := p.open(a.Name)
		if s == nil {
			continue // the node has been resized since
		}
		s.free += sign * a.Quantity
		if s.free == s.total && IsImplicit(a.Name) {
			p.stocks = slices.DeleteFunc(p.stocks, func(s stock) bool { return s.name == a.Name })
		}
	}
	for _, share := range grant.Devices {
		if devices := p.Devices(share.Name); share.Device >= 0 && share.Device < len(devices) {
			devices[share.Device] += sign * share.Quantity
		}
	}
}

// open returns a resource's stock, starting one for an implicit resource.
func (p *Pool) open(name string) *stock {
	s := p.find(name)
	if s == nil && IsImplicit(name) {
		p.stocks = append(p.stocks, stock{name: name, total: One, free: One})
		s = &p.stocks[len(p.stocks)-1]
	}
	return s
}
