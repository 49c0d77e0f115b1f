//! How many objects a simulated cache holds, which its index may limit whatever room it has.

#[derive(Clone, Debug)]
pub(super) struct Index {
    limit: u64,
    objects: u64,
    /// The most that it has held at once.
    pub(super) most_objects: u64,
    /// How many objects each stood for when it entered. It is empty outside a sample, where that is 1.
    weights: Vec<u32>,
}

impl Index {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, objects: 0, most_objects: 0, weights: Vec::new() }
    }

    /// An empty index has room for any one object, however many that stands for.
    #[inline(always)]
    pub(super) fn has_room_for(&self, weight: u32) -> bool {
        self.objects + u64::from(weight) <= self.limit || self.objects == 0
    }

    #[inline(always)]
    pub(super) fn add(&mut self, object: u32, weight: u32) {
        if weight != 1 || !self.weights.is_empty() {
            self.weights.resize(self.weights.len().max(object as usize + 1), 1);
            self.weights[object as usize] = weight;
        }
        self.objects += u64::from(weight);
        self.most_objects = self.most_objects.max(self.objects);
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, object: u32) {
        self.objects -= u64::from(self.weights.get(object as usize).copied().unwrap_or(1));
    }

    /// The most that it holds once the log has had so many objects.
    pub(super) fn memory_with(&self, objects: usize) -> usize {
        if self.weights.is_empty() { 0 } else { objects * size_of::<u32>() }
    }
}
