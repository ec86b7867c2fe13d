use std::sync::Arc;

use compact_str::CompactString;

pub(super) type Pair = (CompactString, CompactString);

/// A base that relatives share, under a few attributes of the FlowFile's own.
/// Names and short values are stored inline, so setting one seldom allocates.
#[derive(Debug, Default)]
pub struct Attributes {
    pub(super) shared: Option<Arc<Vec<Pair>>>,
    pub(super) own: Vec<Pair>,
}

impl Clone for Attributes {
    fn clone(&self) -> Self {
        // A copy is usually taken to be added to.
        let mut own = Vec::with_capacity(if self.own.is_empty() { 0 } else { self.own.len() + 1 });
        own.extend_from_slice(&self.own);
        Self { shared: self.shared.clone(), own }
    }
}

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&str> {
        find(&self.own, name).or_else(|| find(self.base(), name))
    }

    pub fn set(&mut self, name: impl Into<CompactString>, value: impl Into<CompactString>) {
        let name = name.into();
        match self.own.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = value.into(),
            None => {
                if self.own.capacity() == 0 {
                    self.own.reserve_exact(2);
                }
                self.own.push((name, value.into()));
            }
        }
    }

    pub fn remove(&mut self, name: &str) {
        if find(self.base(), name).is_some() {
            *self = Self { shared: None, own: self.flattened() };
        }
        self.own.retain(|(known, _)| known != name);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let inherited = self.base().iter().filter(|(name, _)| find(&self.own, name).is_none());
        inherited.chain(&self.own).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Moves everything into the base, so that copies cost no more than a pointer.
    pub fn share(&mut self) {
        if !self.own.is_empty() {
            *self = Self { shared: Some(Arc::new(self.flattened())), own: Vec::new() };
        }
    }

    pub(super) fn shares_with(&self, other: &Self) -> bool {
        self.shared.as_ref().map(Arc::as_ptr) == other.shared.as_ref().map(Arc::as_ptr)
    }

    /// Bytes of memory, leaving out a base that `neighbour` has already paid for.
    pub(super) fn weight(&self, neighbour: &Self) -> usize {
        let spilled = |text: &CompactString| if text.is_heap_allocated() { text.len() } else { 0 };
        let texts =
            |pairs: &[Pair]| pairs.iter().map(|(name, value)| spilled(name) + spilled(value)).sum::<usize>();
        let base = if self.shares_with(neighbour) { &[] } else { self.base() };
        (self.own.capacity() + base.len()) * size_of::<Pair>() + texts(&self.own) + texts(base)
    }

    pub(super) fn base(&self) -> &[Pair] {
        self.shared.as_deref().map_or(&[], Vec::as_slice)
    }

    fn flattened(&self) -> Vec<Pair> {
        self.iter().map(|(name, value)| (name.into(), value.into())).collect()
    }
}

fn find<'a>(pairs: &'a [Pair], name: &str) -> Option<&'a str> {
    pairs.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changing_a_copy_leaves_its_relatives_alone() {
        let mut parent = Attributes::default();
        parent.set("a", "1");
        parent.set("b", "2");
        parent.share();
        let mut child = parent.clone();
        child.set("a", "changed");
        assert_eq!(child.iter().collect::<Vec<_>>(), [("b", "2"), ("a", "changed")]);
        child.remove("a");
        assert_eq!(child.iter().collect::<Vec<_>>(), [("b", "2")]);
        assert_eq!(parent.iter().collect::<Vec<_>>(), [("a", "1"), ("b", "2")]);
    }
}
