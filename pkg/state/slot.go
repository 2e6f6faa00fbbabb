package state

// Slot is a place where plugins provide values of one type to a shared model,
// such as the traits of a CSI driver. A Schema holds what the whole catalog
// provides, so no choice of rules takes anything away from a model or a guard.
type Slot[T any] struct{ id *slotID }

// slotID has a size, so that each has an address of its own.
type slotID struct{ _ byte }

// NewSlot opens a slot.
func NewSlot[T any]() Slot[T] { return Slot[T]{new(slotID)} }

// Provision adds one thing to a Schema. A plugin lists its own in Provides.
type Provision func(*Schema)

// Provide fills the slot with more values.
func (s Slot[T]) Provide(values ...T) Provision {
	return func(schema *Schema) {
		if schema.provided == nil {
			schema.provided = map[*slotID]any{}
		}
		schema.provided[s.id] = append(s.In(schema), values...)
	}
}

// In returns what a schema holds, in the order of the catalog. The schema may be nil.
func (s Slot[T]) In(schema *Schema) []T {
	if schema == nil {
		return nil
	}
	values, _ := schema.provided[s.id].([]T)
	return values
}

// All returns what is provided to the rules of a view.
func (s Slot[T]) All(v *View) []T { return s.In(v.state.Schema) }
