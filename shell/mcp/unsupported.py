"""What to tell a caller who passes an argument that only `ouroboros-ai` takes.

Any undeclared argument is refused. For these, the refusal also says what to do instead.
"""

_GROUPS = {
    "auto_evaluate": "Every run is evaluated, and `skip_qa` leaves out the judge.",
    "auto_evolve complete_product": (
        "A Seed is evolved by `ooo ralph`, and by `ooo auto` when its run fails."
    ),
    "max_iterations": "The setting `retries` limits the attempts at a criterion.",
    "efficiency_mode frugality_assurance": (
        "The settings `model_tier` and `max_cost` control what is spent."
    ),
    "attach_execution attach_job attach_session attach_source reconcile_run reconcile_source": (
        "An auto session finds its own run again when you pass `resume`."
    ),
    "checkpoint_commits checkpoint_attempted_ac_ids recover_expired_claim": (
        "A lineage keeps its own state, and goes on when you pass its `lineage_id`."
    ),
    "domain": "Describe the domain in `goal` or `user_preferences`.",
    "last_question": "The interview knows what it asked last.",
    "confused_terms references": "Put that into `initial_context` or `answer`.",
    "ambiguity_score client_gates": "Ambiguity is computed here, and `force` overrides its gate.",
    "iteration_history": "Pass `qa_session_id`, and the review knows its earlier rounds.",
    "max_nodes": "For a short result, pass `view` as summary.",
}

ADVICE = {name: advice for names, advice in _GROUPS.items() for name in names.split()}
