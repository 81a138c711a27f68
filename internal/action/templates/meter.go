package templates

import (
	"fmt"
	"reflect"
	"strings"
)

// Limits bound one execution of a template. Templates run in the operator, where nothing else could stop them.
type Limits struct {
	// Budget is what the execution may spend in all, roughly in bytes.
	Budget int
	// A write costs CostPerWrite, and CostPerByte for each of its bytes.
	CostPerWrite, CostPerByte int
	// MaxWrites and MaxOutput bound the number of writes and their total length. Zero is no limit.
	MaxWrites, MaxOutput int
	// Exceeded is the error once Budget or MaxWrites is exceeded.
	Exceeded error
}

const (
	costPerValue = 16
	deepestValue = 1000
)

// Meter receives a template's output, and ends an execution that exceeds its limits. See also MakeStoppable.
type Meter struct {
	Limits
	output        strings.Builder
	writes, spent int
}

// Output returns what the template has written.
func (m *Meter) Output() string { return m.output.String() }

// Spend charges a cost, and fails if the limits are exceeded.
func (m *Meter) Spend(cost int) error {
	m.spent += cost
	if m.spent > m.Budget || m.MaxWrites > 0 && m.writes > m.MaxWrites {
		return m.Exceeded
	}
	return nil
}

func (m *Meter) Write(data []byte) (int, error) {
	if m.MaxOutput > 0 && m.output.Len()+len(data) > m.MaxOutput {
		return 0, fmt.Errorf("yields more than %d MiB", m.MaxOutput>>20)
	}
	m.writes++
	if err := m.Spend(m.CostPerWrite + m.CostPerByte*len(data)); err != nil {
		return 0, err
	}
	return m.output.Write(data)
}

// SpendOnValue charges for a value and all that it holds. A part that occurs twice counts twice, as it would when printed.
func (m *Meter) SpendOnValue(value reflect.Value) error { return m.spendOnValue(value, 0) }

func (m *Meter) spendOnValue(value reflect.Value, depth int) error {
	if depth > deepestValue {
		return m.Exceeded
	}
	if value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	cost := costPerValue
	if value.Kind() == reflect.String {
		cost += value.Len()
	}
	if err := m.Spend(cost); err != nil {
		return err
	}
	if kind := value.Kind(); kind == reflect.Slice || kind == reflect.Map {
		for _, item := range value.Seq2() {
			if err := m.spendOnValue(item, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
