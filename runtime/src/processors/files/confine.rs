//! Keeps paths that come from attributes inside the folder that the flow names.

use std::path::{Component, Path, PathBuf};

use crate::engine::{Invalid, Property, Setup};
use crate::expression::{Subject, Template};

/// A path whose expressions can only choose something below its fixed start.
pub struct PathTemplate {
    property: &'static str,
    template: Template,
    /// How much of the text is fixed folders.
    fixed: usize,
    root: PathBuf,
    is_fenced: bool,
}

impl PathTemplate {
    pub fn prepare(setup: &mut Setup, property: &Property) -> Result<Self, Invalid> {
        let template = setup.template(property)?;
        let start = template.fixed_start();
        let fixed = if template.constant().is_some() {
            start.len()
        } else {
            start.rfind('/').map_or(0, |slash| slash + 1)
        };
        let root = setup.folder().join(&start[..fixed]);
        Ok(Self {
            property: property.name,
            root: std::path::absolute(&root).unwrap_or(root),
            fixed,
            is_fenced: true,
            template,
        })
    }

    /// Lets a path that starts with an expression be any absolute one.
    pub fn anywhere_unless_rooted(self) -> Self {
        Self { is_fenced: self.fixed > 0, ..self }
    }

    pub fn evaluate(&self, subject: &dyn Subject) -> Result<PathBuf, String> {
        let text = self.template.evaluate(subject).map_err(|error| format!("{}: {error}", self.property))?;
        if text.is_empty() {
            return Err(format!("{} is empty for this FlowFile", self.property));
        }
        let chosen = text.get(self.fixed..).unwrap_or_default();
        let chosen = Path::new(if self.fixed > 0 { chosen.trim_start_matches('/') } else { chosen });
        let path: PathBuf = self.root.join(chosen).components().collect();
        if chosen.components().any(|part| part == Component::ParentDir)
            || self.is_fenced && !path.starts_with(&self.root)
        {
            let (property, root) = (self.property, self.root.display());
            return Err(format!(
                "{property}: {text:?} leads outside {root}, the folder that comes before the first expression"
            ));
        }
        Ok(path)
    }

    /// Refuses a path that data has led into the runtime's own files, which often lie below the fixed start.
    pub fn keep_out_of(&self, own_paths: &[PathBuf], path: &Path) -> Result<(), String> {
        let real = resolved(path);
        match own_paths.iter().find(|own| real.starts_with(own) && !resolved(&self.root).starts_with(own)) {
            Some(own) => Err(format!("{}: {} belongs to the runtime itself", self.property, own.display())),
            None => Ok(()),
        }
    }
}

/// With links followed, as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let real = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned())
}

/// The name, if it can only mean a file directly inside a folder.
pub fn plain_name(name: &str) -> Result<&str, String> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
        return Err(format!("the filename {name:?} is not a plain file name"));
    }
    Ok(name)
}
