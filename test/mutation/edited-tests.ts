// workflow-rules.ts bundles a test file with the edited code, which is far quicker than having Vitest transform each module.
import '../../node_modules/.cache/edited.mjs';
