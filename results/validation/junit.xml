<testsuites name="lmmcheck">
  <testsuite name="lmmcheck" tests="88" failures="0" skipped="0">
    <testcase classname="lmmcheck.ordinary" name="legal_data_are_fitted" />
    <testcase classname="lmmcheck.hard" name="legal_data_are_fitted" />
    <testcase classname="lmmcheck.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="lmmcheck.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="lmmcheck.ordinary" name="variances_make_a_covariance" />
    <testcase classname="lmmcheck.hard" name="variances_make_a_covariance" />
    <testcase classname="lmmcheck.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="lmmcheck.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="lmmcheck.ordinary" name="coefficients_are_gls" />
    <testcase classname="lmmcheck.hard" name="coefficients_are_gls" />
    <testcase classname="lmmcheck.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="lmmcheck.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="lmmcheck.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="lmmcheck.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="lmmcheck.ordinary" name="blups_belong_to_their_labels" />
    <testcase classname="lmmcheck.hard" name="blups_belong_to_their_labels" />
    <testcase classname="lmmcheck.ordinary" name="parameters_are_counted" />
    <testcase classname="lmmcheck.hard" name="parameters_are_counted" />
    <testcase classname="lmmcheck.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="lmmcheck.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="lmmcheck.ordinary" name="singular_means_on_the_boundary" />
    <testcase classname="lmmcheck.hard" name="singular_means_on_the_boundary" />
    <testcase classname="lmmcheck.ordinary" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="lmmcheck.hard" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="lmmcheck.ordinary" name="kenward_roger_follows_from_the_variances" />
    <testcase classname="lmmcheck.hard" name="kenward_roger_follows_from_the_variances" />
    <testcase classname="lmmcheck.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="lmmcheck.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="lmmcheck.ordinary" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="lmmcheck.hard" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="lmmcheck.ordinary" name="requested_hypotheses_are_tested" />
    <testcase classname="lmmcheck.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="lmmcheck.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="lmmcheck.ordinary" name="fit_is_at_the_maximum" />
    <testcase classname="lmmcheck.hard" name="fit_is_at_the_maximum" />
    <testcase classname="lmmcheck.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="lmmcheck.hard" name="oracle_finds_no_higher_peak" />
    <testcase classname="lmmcheck.ordinary" name="estimates_are_those_of_the_maximum" />
    <testcase classname="lmmcheck.hard" name="estimates_are_those_of_the_maximum" />
    <testcase classname="lmmcheck.ordinary" name="fewer_random_effects_never_fit_better" />
    <testcase classname="lmmcheck.ordinary" name="fewer_coefficients_never_fit_better" />
    <testcase classname="lmmcheck.ordinary" name="balanced_fit_is_the_anova" />
    <testcase classname="lmmcheck.ordinary" name="two_sites_give_the_paired_t_test" />
    <testcase classname="lmmcheck.hard" name="zero_variance_gives_ols" />
    <testcase classname="lmmcheck.ordinary" name="blups_are_shrunken_means" />
    <testcase classname="lmmcheck.ordinary" name="gls_is_ols_in_complete_designs" />
    <testcase classname="lmmcheck.ordinary" name="interval_for_a_balanced_mean_covers" />
    <testcase classname="lmmcheck.ordinary" name="fitted_intercept_is_compound_symmetry" />
    <testcase classname="lmmcheck.ordinary" name="fits_coincide_unless_correlation_is_negative" />
    <testcase classname="lmmcheck.hard" name="negative_correlation_fits_better" />
    <testcase classname="lmmcheck.ordinary" name="offsets_leave_the_estimate_unchanged" />
    <testcase classname="lmmcheck.ordinary" name="row_order_is_free" />
    <testcase classname="lmmcheck.ordinary" name="group_labels_are_free" />
    <testcase classname="lmmcheck.ordinary" name="joined_labels_do_not_collide" />
    <testcase classname="lmmcheck.ordinary" name="column_names_are_free" />
    <testcase classname="lmmcheck.ordinary" name="term_order_is_free" />
    <testcase classname="lmmcheck.ordinary" name="reference_level_is_free" />
    <testcase classname="lmmcheck.ordinary" name="response_is_equivariant" />
    <testcase classname="lmmcheck.ordinary" name="covariate_units_are_free" />
    <testcase classname="lmmcheck.ordinary" name="covariate_origin_is_free" />
    <testcase classname="lmmcheck.ordinary" name="scale_of_weights_is_free" />
    <testcase classname="lmmcheck.ordinary" name="incomplete_rows_are_deleted_rows" />
    <testcase classname="lmmcheck.ordinary" name="nesting_is_unique_ids" />
    <testcase classname="lmmcheck.ordinary" name="gaps_in_time_count" />
    <testcase classname="lmmcheck.ordinary" name="direction_of_time_is_free" />
    <testcase classname="lmmcheck.ordinary" name="offset_is_subtracted" />
    <testcase classname="lmmcheck.ordinary" name="computed_terms_are_columns" />
    <testcase classname="lmmcheck.ordinary" name="computed_response_is_a_column" />
    <testcase classname="lmmcheck.ordinary" name="spelling_is_free" />
    <testcase classname="lmmcheck.ordinary" name="factor_of_many_levels" />
    <testcase classname="lmmcheck.ordinary" name="interaction_of_three" />
    <testcase classname="lmmcheck.ordinary" name="slopes_on_crossed_factors" />
    <testcase classname="lmmcheck.ordinary" name="one_large_group" />
    <testcase classname="lmmcheck.ordinary" name="whole_number_response" />
    <testcase classname="lmmcheck.hard" name="response_in_large_units" />
    <testcase classname="lmmcheck.hard" name="response_in_small_units" />
    <testcase classname="lmmcheck.hard" name="response_far_from_zero" />
    <testcase classname="lmmcheck.hard" name="covariate_in_large_units" />
    <testcase classname="lmmcheck.hard" name="covariate_in_small_units" />
    <testcase classname="lmmcheck.hard" name="covariate_far_from_zero" />
    <testcase classname="lmmcheck.hard" name="random_slope_on_a_calendar_year" />
    <testcase classname="lmmcheck.hard" name="large_weights" />
    <testcase classname="lmmcheck.hard" name="small_weights" />
    <testcase classname="lmmcheck.hard" name="zero_weight_rows_are_deleted_rows" />
    <testcase classname="lmmcheck.hard" name="groups_far_apart" />
    <testcase classname="lmmcheck.hard" name="continuous_time_in_other_units" />
    <testcase classname="lmmcheck.hard" name="aliased_column_is_dropped" />
    <testcase classname="lmmcheck.hard" name="many_groups" />
  </testsuite>
  <testsuite name="statsmodels" tests="88" failures="10" skipped="22">
    <testcase classname="statsmodels.ordinary" name="legal_data_are_fitted">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.644638 The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.hard" name="legal_data_are_fitted">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.244045 The MLE may be on the boundary of the parameter space. The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="statsmodels.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="statsmodels.ordinary" name="variances_make_a_covariance" />
    <testcase classname="statsmodels.hard" name="variances_make_a_covariance" />
    <testcase classname="statsmodels.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="statsmodels.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="statsmodels.ordinary" name="coefficients_are_gls" />
    <testcase classname="statsmodels.hard" name="coefficients_are_gls" />
    <testcase classname="statsmodels.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="statsmodels.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="statsmodels.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="statsmodels.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="statsmodels.ordinary" name="blups_belong_to_their_labels" />
    <testcase classname="statsmodels.hard" name="blups_belong_to_their_labels" />
    <testcase classname="statsmodels.ordinary" name="parameters_are_counted">
      <skipped message="skip: The program does not report `n_params`." />
    </testcase>
    <testcase classname="statsmodels.hard" name="parameters_are_counted">
      <skipped message="skip: The program does not report `n_params`." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="statsmodels.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="statsmodels.ordinary" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="statsmodels.hard" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="statsmodels.hard" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="statsmodels.hard" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="statsmodels.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="statsmodels.ordinary" name="f_tests_follow_from_their_hypotheses">
      <skipped message="skip: The program does not report `f_tests`." />
    </testcase>
    <testcase classname="statsmodels.hard" name="f_tests_follow_from_their_hypotheses">
      <skipped message="skip: The program does not report `f_tests`." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="requested_hypotheses_are_tested">
      <skipped message="skip: The program reports no f_tests that can be judged." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="statsmodels.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="statsmodels.ordinary" name="fit_is_at_the_maximum">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -93.55970488, and should be -93.06626212. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/fit_is_at_the_maximum.ordinary</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="fit_is_at_the_maximum">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -59.39139286, and should be -58.78221378. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/fit_is_at_the_maximum.hard</failure>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="statsmodels.hard" name="oracle_finds_no_higher_peak">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -148.4156548, and should be -148.2185212. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/oracle_finds_no_higher_peak.hard</failure>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="estimates_are_those_of_the_maximum">
      <failure message="fail: Stopped early. The SE [x] is 0.2891864888, and should be 0.2401639875. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/estimates_are_those_of_the_maximum.ordinary</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="estimates_are_those_of_the_maximum">
      <failure message="fail: Stopped early. G of g [1, 1] is 22.97766782, and should be 16.96265377. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/estimates_are_those_of_the_maximum.hard</failure>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="fewer_random_effects_never_fit_better">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 4.469694 The warning is deserved: The log-likelihood at the reported variances is -94.33803986, and should be -93.66662271.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="fewer_coefficients_never_fit_better">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 3.463480 The warning is deserved: The log-likelihood at the reported variances is -103.7532651, and should be -103.2598969.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="balanced_fit_is_the_anova" />
    <testcase classname="statsmodels.ordinary" name="two_sites_give_the_paired_t_test" />
    <testcase classname="statsmodels.hard" name="zero_variance_gives_ols">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.798971 The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="blups_are_shrunken_means" />
    <testcase classname="statsmodels.ordinary" name="gls_is_ols_in_complete_designs">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.126833 The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="interval_for_a_balanced_mean_covers">
      <system-out>imprecise: The coverage is 0.8784380044, and should be 0.95.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="fitted_intercept_is_compound_symmetry">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.283585 The MLE may be on the boundary of the parameter space. The Hessian matrix at the estimated parameter values is not positive definite. The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="fits_coincide_unless_correlation_is_negative">
      <skipped message="skip: The program cannot state this model: MixedLM needs a fixed effect and a random term." />
    </testcase>
    <testcase classname="statsmodels.hard" name="negative_correlation_fits_better">
      <skipped message="skip: The program cannot state this model: MixedLM needs a fixed effect and a random term." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="offsets_leave_the_estimate_unchanged">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 1.573846 The Hessian matrix at the estimated parameter values is not positive definite. The warning is deserved: The log-likelihood at the reported variances is -32.39171355, and should be -32.15274877.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="row_order_is_free" />
    <testcase classname="statsmodels.ordinary" name="group_labels_are_free" />
    <testcase classname="statsmodels.ordinary" name="joined_labels_do_not_collide" />
    <testcase classname="statsmodels.ordinary" name="column_names_are_free" />
    <testcase classname="statsmodels.ordinary" name="term_order_is_free" />
    <testcase classname="statsmodels.ordinary" name="reference_level_is_free" />
    <testcase classname="statsmodels.ordinary" name="response_is_equivariant" />
    <testcase classname="statsmodels.ordinary" name="covariate_units_are_free">
      <failure message="fail: Search broke down. The log-likelihood is inf, and should be -16.32584311. The search ended away from the maximum, with a log-likelihood that is not finite.">results/validation/counterexamples/statsmodels/covariate_units_are_free.ordinary</failure>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="covariate_origin_is_free">
      <system-out>imprecise: Stopped early. The log-likelihood is -224.9025364, and should be -224.8992549. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="statsmodels.ordinary" name="scale_of_weights_is_free">
      <skipped message="skip: The program cannot state this model: MixedLM has no residual structure, weights or offset." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="incomplete_rows_are_deleted_rows" />
    <testcase classname="statsmodels.ordinary" name="nesting_is_unique_ids" />
    <testcase classname="statsmodels.ordinary" name="gaps_in_time_count">
      <skipped message="skip: The program cannot state this model: MixedLM needs a fixed effect and a random term." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="direction_of_time_is_free">
      <skipped message="skip: The program cannot state this model: MixedLM needs a fixed effect and a random term." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="offset_is_subtracted">
      <skipped message="skip: The program cannot state this model: MixedLM has no residual structure, weights or offset." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="computed_terms_are_columns" />
    <testcase classname="statsmodels.ordinary" name="computed_response_is_a_column" />
    <testcase classname="statsmodels.ordinary" name="spelling_is_free" />
    <testcase classname="statsmodels.ordinary" name="factor_of_many_levels" />
    <testcase classname="statsmodels.ordinary" name="interaction_of_three" />
    <testcase classname="statsmodels.ordinary" name="slopes_on_crossed_factors">
      <skipped message="skip: The program cannot state this model: MixedLM has correlated effects only in one term, of its outer groups." />
    </testcase>
    <testcase classname="statsmodels.ordinary" name="one_large_group" />
    <testcase classname="statsmodels.ordinary" name="whole_number_response" />
    <testcase classname="statsmodels.hard" name="response_in_large_units" />
    <testcase classname="statsmodels.hard" name="response_in_small_units" />
    <testcase classname="statsmodels.hard" name="response_far_from_zero" />
    <testcase classname="statsmodels.hard" name="covariate_in_large_units">
      <failure message="fail: Stopped early. G of g [1, 1] is 0.09968079245, and should be 1.135817989e-05. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/covariate_in_large_units.hard</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="covariate_in_small_units">
      <failure message="fail: Stopped early. The log-likelihood is -46.39134519, and should be -43.96636812. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/covariate_in_small_units.hard</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="covariate_far_from_zero">
      <system-out>flagged: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 0.001548 The MLE may be on the boundary of the parameter space. The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="statsmodels.hard" name="random_slope_on_a_calendar_year">
      <failure message="fail: Stopped early. The log-likelihood is -10.62515207, and should be -9.940170397. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/random_slope_on_a_calendar_year.hard</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="large_weights">
      <skipped message="skip: The program cannot state this model: MixedLM has no residual structure, weights or offset." />
    </testcase>
    <testcase classname="statsmodels.hard" name="small_weights">
      <skipped message="skip: The program cannot state this model: MixedLM has no residual structure, weights or offset." />
    </testcase>
    <testcase classname="statsmodels.hard" name="zero_weight_rows_are_deleted_rows">
      <skipped message="skip: Declared unconverged. Maximum Likelihood optimization failed to converge. Check mle_retvals Retrying MixedLM optimization with lbfgs Retrying MixedLM optimization with cg MixedLM optimization failed, trying a different optimizer may help. Gradient optimization failed, |grad| = 4.999755 The Hessian matrix at the estimated parameter values is not positive definite." />
    </testcase>
    <testcase classname="statsmodels.hard" name="groups_far_apart">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -74.80659537, and should be -74.70783456. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/statsmodels/groups_far_apart.hard</failure>
    </testcase>
    <testcase classname="statsmodels.hard" name="continuous_time_in_other_units">
      <skipped message="skip: The program cannot state this model: MixedLM needs a fixed effect and a random term." />
    </testcase>
    <testcase classname="statsmodels.hard" name="aliased_column_is_dropped">
      <system-out>flagged: Refused. LinAlgError: Singular matrix</system-out>
    </testcase>
    <testcase classname="statsmodels.hard" name="many_groups" />
  </testsuite>
  <testsuite name="lme4" tests="88" failures="14" skipped="5">
    <testcase classname="lme4.ordinary" name="legal_data_are_fitted" />
    <testcase classname="lme4.hard" name="legal_data_are_fitted">
      <system-out>flagged: Declared unconverged. boundary (singular) fit: see help('isSingular') Model failed to converge with 1 negative eigenvalue: -2.0e+01 The warning is deserved: The log-likelihood at the reported variances is -52.07477793, and should be -49.39988174.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="lme4.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="lme4.ordinary" name="variances_make_a_covariance" />
    <testcase classname="lme4.hard" name="variances_make_a_covariance" />
    <testcase classname="lme4.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="lme4.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="lme4.ordinary" name="coefficients_are_gls" />
    <testcase classname="lme4.hard" name="coefficients_are_gls" />
    <testcase classname="lme4.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="lme4.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="lme4.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="lme4.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="lme4.ordinary" name="blups_belong_to_their_labels" />
    <testcase classname="lme4.hard" name="blups_belong_to_their_labels" />
    <testcase classname="lme4.ordinary" name="parameters_are_counted" />
    <testcase classname="lme4.hard" name="parameters_are_counted" />
    <testcase classname="lme4.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="lme4.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="lme4.ordinary" name="singular_means_on_the_boundary" />
    <testcase classname="lme4.hard" name="singular_means_on_the_boundary" />
    <testcase classname="lme4.ordinary" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="lme4.hard" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="lme4.ordinary" name="kenward_roger_follows_from_the_variances">
      <failure message="fail: Wrong formula for kenward_roger. Kenward-Roger's df [(Intercept)] is 8.033492971, and should be 2.913658226.">results/validation/counterexamples/lme4/kenward_roger_follows_from_the_variances.ordinary</failure>
    </testcase>
    <testcase classname="lme4.hard" name="kenward_roger_follows_from_the_variances">
      <failure message="fail: Wrong formula for kenward_roger. Kenward-Roger's df [trtb:t] is 30.57662289, and should be 11.79743888.">results/validation/counterexamples/lme4/kenward_roger_follows_from_the_variances.hard</failure>
    </testcase>
    <testcase classname="lme4.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="lme4.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="lme4.ordinary" name="f_tests_follow_from_their_hypotheses">
      <failure message="fail: Wrong formula for kenward_roger. Kenward-Roger's den_df for f is 121.3016937, and should be 14.11634822.">results/validation/counterexamples/lme4/f_tests_follow_from_their_hypotheses.ordinary</failure>
    </testcase>
    <testcase classname="lme4.hard" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="lme4.ordinary" name="requested_hypotheses_are_tested" />
    <testcase classname="lme4.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="lme4.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="lme4.ordinary" name="fit_is_at_the_maximum">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -52.59571229, and should be -52.52231941. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/lme4/fit_is_at_the_maximum.ordinary</failure>
    </testcase>
    <testcase classname="lme4.hard" name="fit_is_at_the_maximum">
      <system-out>imprecise: Stopped early. The log-likelihood at the reported variances is -52.49153758, and should be -52.45202947. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="lme4.hard" name="oracle_finds_no_higher_peak" />
    <testcase classname="lme4.ordinary" name="estimates_are_those_of_the_maximum">
      <failure message="fail: Stopped early. G of g [1, 1] is 288.1511632, and should be 315.9547017. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/lme4/estimates_are_those_of_the_maximum.ordinary</failure>
    </testcase>
    <testcase classname="lme4.hard" name="estimates_are_those_of_the_maximum">
      <system-out>imprecise: Stopped early. G of g [1, 1] is 1.534790231, and should be 1.604227224. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="fewer_random_effects_never_fit_better" />
    <testcase classname="lme4.ordinary" name="fewer_coefficients_never_fit_better" />
    <testcase classname="lme4.ordinary" name="balanced_fit_is_the_anova" />
    <testcase classname="lme4.ordinary" name="two_sites_give_the_paired_t_test" />
    <testcase classname="lme4.hard" name="zero_variance_gives_ols" />
    <testcase classname="lme4.ordinary" name="blups_are_shrunken_means" />
    <testcase classname="lme4.ordinary" name="gls_is_ols_in_complete_designs" />
    <testcase classname="lme4.ordinary" name="interval_for_a_balanced_mean_covers" />
    <testcase classname="lme4.ordinary" name="fitted_intercept_is_compound_symmetry" />
    <testcase classname="lme4.ordinary" name="fits_coincide_unless_correlation_is_negative">
      <skipped message="skip: The program cannot state this model: lmer() needs a random term." />
    </testcase>
    <testcase classname="lme4.hard" name="negative_correlation_fits_better">
      <skipped message="skip: The program cannot state this model: lmer() needs a random term." />
    </testcase>
    <testcase classname="lme4.ordinary" name="offsets_leave_the_estimate_unchanged" />
    <testcase classname="lme4.ordinary" name="row_order_is_free" />
    <testcase classname="lme4.ordinary" name="group_labels_are_free" />
    <testcase classname="lme4.ordinary" name="joined_labels_do_not_collide">
      <failure message="fail: Fitted another model. The log-likelihood is -77.01422082, and should be -75.27526375. The fit does not follow from its own variances in the model that was asked.">results/validation/counterexamples/lme4/joined_labels_do_not_collide.ordinary</failure>
    </testcase>
    <testcase classname="lme4.ordinary" name="column_names_are_free" />
    <testcase classname="lme4.ordinary" name="term_order_is_free" />
    <testcase classname="lme4.ordinary" name="reference_level_is_free" />
    <testcase classname="lme4.ordinary" name="response_is_equivariant">
      <system-out>flagged: Declared unconverged. Model failed to converge with max|grad| = 0.20359 (tol = 0.002, component 1) The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="covariate_units_are_free" />
    <testcase classname="lme4.ordinary" name="covariate_origin_is_free">
      <system-out>flagged: Declared unconverged. boundary (singular) fit: see help('isSingular') Model failed to converge with 1 negative eigenvalue: -5.9e-02 The warning is deserved: The log-likelihood at the reported variances is -99.50908592, and should be -99.03394332.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="scale_of_weights_is_free" />
    <testcase classname="lme4.ordinary" name="incomplete_rows_are_deleted_rows" />
    <testcase classname="lme4.ordinary" name="nesting_is_unique_ids" />
    <testcase classname="lme4.ordinary" name="gaps_in_time_count">
      <skipped message="skip: The program cannot state this model: lmer() needs a random term." />
    </testcase>
    <testcase classname="lme4.ordinary" name="direction_of_time_is_free">
      <skipped message="skip: The program cannot state this model: lmer() needs a random term." />
    </testcase>
    <testcase classname="lme4.ordinary" name="offset_is_subtracted" />
    <testcase classname="lme4.ordinary" name="computed_terms_are_columns">
      <system-out>flagged: Declared unconverged. Model failed to converge with max|grad| = 0.00230068 (tol = 0.002, component 1) The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="lme4.ordinary" name="computed_response_is_a_column" />
    <testcase classname="lme4.ordinary" name="spelling_is_free" />
    <testcase classname="lme4.ordinary" name="factor_of_many_levels" />
    <testcase classname="lme4.ordinary" name="interaction_of_three" />
    <testcase classname="lme4.ordinary" name="slopes_on_crossed_factors" />
    <testcase classname="lme4.ordinary" name="one_large_group" />
    <testcase classname="lme4.ordinary" name="whole_number_response" />
    <testcase classname="lme4.hard" name="response_in_large_units">
      <failure message="fail: Wrong formula for satterthwaite_df. Satterthwaite's df [fe] is 376.8159816, and should be 8.387484221.">results/validation/counterexamples/lme4/response_in_large_units.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="response_in_small_units">
      <failure message="fail: Wrong formula for satterthwaite_df. Satterthwaite's df [(Intercept)] is 0.1794500607, and should be 3.080288676.">results/validation/counterexamples/lme4/response_in_small_units.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="response_far_from_zero">
      <system-out>imprecise: Inaccurate satterthwaite_df. Satterthwaite's df [(Intercept)] is 7.927641908, and should be 7.922136751.</system-out>
    </testcase>
    <testcase classname="lme4.hard" name="covariate_in_large_units">
      <failure message="fail: Stopped early. The log-likelihood is -23.13265858, and should be -21.99214869. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/lme4/covariate_in_large_units.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="covariate_in_small_units">
      <failure message="fail: Stopped early. The log-likelihood is -212.7261082, and should be -200.9468948. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/lme4/covariate_in_small_units.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="covariate_far_from_zero">
      <failure message="fail: Wrong formula for satterthwaite_df. Satterthwaite's df [x] is 52.39245811, and should be 53.15310178.">results/validation/counterexamples/lme4/covariate_far_from_zero.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="random_slope_on_a_calendar_year">
      <failure message="fail: Wrong formula for satterthwaite_df. Satterthwaite's df [t] is 68.09199187, and should be 61.1745057.">results/validation/counterexamples/lme4/random_slope_on_a_calendar_year.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="large_weights">
      <system-out>flagged: Declared unconverged. unable to evaluate scaled gradient Model failed to converge: degenerate  Hessian with 1 negative eigenvalues Model failed to converge with 1 negative eigenvalue: -1.0e+04 The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="lme4.hard" name="small_weights">
      <failure message="fail: Stopped early. The log-likelihood is -11.35696787, and should be -3.310352464. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/lme4/small_weights.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="zero_weight_rows_are_deleted_rows">
      <system-out>flagged: Declared unconverged. The warning is deserved: n_obs is 29, and should be 28.</system-out>
    </testcase>
    <testcase classname="lme4.hard" name="groups_far_apart">
      <failure message="fail: Wrong formula for kenward_roger. Kenward-Roger's df [trtu98] is 1.958785144e+10, and should be 9.999929938.">results/validation/counterexamples/lme4/groups_far_apart.hard</failure>
    </testcase>
    <testcase classname="lme4.hard" name="continuous_time_in_other_units">
      <skipped message="skip: The program cannot state this model: lmer() needs a random term." />
    </testcase>
    <testcase classname="lme4.hard" name="aliased_column_is_dropped" />
    <testcase classname="lme4.hard" name="many_groups" />
  </testsuite>
  <testsuite name="nlme" tests="88" failures="5" skipped="9">
    <testcase classname="nlme.ordinary" name="legal_data_are_fitted" />
    <testcase classname="nlme.hard" name="legal_data_are_fitted">
      <system-out>flagged: Refused. nlminb problem, convergence error code = 1 message = iteration limit reached without convergence (10)</system-out>
    </testcase>
    <testcase classname="nlme.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="nlme.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="nlme.ordinary" name="variances_make_a_covariance" />
    <testcase classname="nlme.hard" name="variances_make_a_covariance" />
    <testcase classname="nlme.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="nlme.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="nlme.ordinary" name="coefficients_are_gls" />
    <testcase classname="nlme.hard" name="coefficients_are_gls" />
    <testcase classname="nlme.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="nlme.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="nlme.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="nlme.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="nlme.ordinary" name="blups_belong_to_their_labels" />
    <testcase classname="nlme.hard" name="blups_belong_to_their_labels" />
    <testcase classname="nlme.ordinary" name="parameters_are_counted" />
    <testcase classname="nlme.hard" name="parameters_are_counted" />
    <testcase classname="nlme.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="nlme.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="nlme.ordinary" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="nlme.hard" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="nlme.ordinary" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="nlme.hard" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="nlme.ordinary" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="nlme.hard" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="nlme.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="nlme.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="nlme.ordinary" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="nlme.hard" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="nlme.ordinary" name="requested_hypotheses_are_tested" />
    <testcase classname="nlme.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="nlme.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="nlme.ordinary" name="fit_is_at_the_maximum" />
    <testcase classname="nlme.hard" name="fit_is_at_the_maximum">
      <failure message="fail: Stopped early. The log-likelihood at the reported variances is -48.91384036, and should be -48.79073061. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/nlme/fit_is_at_the_maximum.hard</failure>
    </testcase>
    <testcase classname="nlme.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="nlme.hard" name="oracle_finds_no_higher_peak" />
    <testcase classname="nlme.ordinary" name="estimates_are_those_of_the_maximum" />
    <testcase classname="nlme.hard" name="estimates_are_those_of_the_maximum">
      <failure message="fail: Stopped early. The coefficient [x] is 0.9746993266, and should be 0.929864021. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/nlme/estimates_are_those_of_the_maximum.hard</failure>
    </testcase>
    <testcase classname="nlme.ordinary" name="fewer_random_effects_never_fit_better" />
    <testcase classname="nlme.ordinary" name="fewer_coefficients_never_fit_better" />
    <testcase classname="nlme.ordinary" name="balanced_fit_is_the_anova" />
    <testcase classname="nlme.ordinary" name="two_sites_give_the_paired_t_test" />
    <testcase classname="nlme.hard" name="zero_variance_gives_ols" />
    <testcase classname="nlme.ordinary" name="blups_are_shrunken_means" />
    <testcase classname="nlme.ordinary" name="gls_is_ols_in_complete_designs" />
    <testcase classname="nlme.ordinary" name="interval_for_a_balanced_mean_covers">
      <system-out>imprecise: The coverage is 0.9380593928, and should be 0.95.</system-out>
    </testcase>
    <testcase classname="nlme.ordinary" name="fitted_intercept_is_compound_symmetry" />
    <testcase classname="nlme.ordinary" name="fits_coincide_unless_correlation_is_negative" />
    <testcase classname="nlme.hard" name="negative_correlation_fits_better" />
    <testcase classname="nlme.ordinary" name="offsets_leave_the_estimate_unchanged" />
    <testcase classname="nlme.ordinary" name="row_order_is_free" />
    <testcase classname="nlme.ordinary" name="group_labels_are_free" />
    <testcase classname="nlme.ordinary" name="joined_labels_do_not_collide">
      <system-out>flagged: Refused. length of 'dimnames' [1] not equal to array extent</system-out>
    </testcase>
    <testcase classname="nlme.ordinary" name="column_names_are_free" />
    <testcase classname="nlme.ordinary" name="term_order_is_free" />
    <testcase classname="nlme.ordinary" name="reference_level_is_free" />
    <testcase classname="nlme.ordinary" name="response_is_equivariant" />
    <testcase classname="nlme.ordinary" name="covariate_units_are_free" />
    <testcase classname="nlme.ordinary" name="covariate_origin_is_free" />
    <testcase classname="nlme.ordinary" name="scale_of_weights_is_free" />
    <testcase classname="nlme.ordinary" name="incomplete_rows_are_deleted_rows" />
    <testcase classname="nlme.ordinary" name="nesting_is_unique_ids" />
    <testcase classname="nlme.ordinary" name="gaps_in_time_count" />
    <testcase classname="nlme.ordinary" name="direction_of_time_is_free" />
    <testcase classname="nlme.ordinary" name="offset_is_subtracted">
      <skipped message="skip: The program cannot state this model: nlme has no offset()." />
    </testcase>
    <testcase classname="nlme.ordinary" name="computed_terms_are_columns" />
    <testcase classname="nlme.ordinary" name="computed_response_is_a_column" />
    <testcase classname="nlme.ordinary" name="spelling_is_free" />
    <testcase classname="nlme.ordinary" name="factor_of_many_levels" />
    <testcase classname="nlme.ordinary" name="interaction_of_three" />
    <testcase classname="nlme.ordinary" name="slopes_on_crossed_factors">
      <skipped message="skip: The program cannot state this model: nlme's groups are nested, and these are crossed." />
    </testcase>
    <testcase classname="nlme.ordinary" name="one_large_group" />
    <testcase classname="nlme.ordinary" name="whole_number_response" />
    <testcase classname="nlme.hard" name="response_in_large_units" />
    <testcase classname="nlme.hard" name="response_in_small_units" />
    <testcase classname="nlme.hard" name="response_far_from_zero">
      <system-out>flagged: Refused. nlminb problem, convergence error code = 1 message = false convergence (8)</system-out>
    </testcase>
    <testcase classname="nlme.hard" name="covariate_in_large_units">
      <system-out>imprecise: Stopped early. The log-likelihood is -63.87863294, and should be -63.87637549. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="nlme.hard" name="covariate_in_small_units">
      <system-out>flagged: Refused. nlminb problem, convergence error code = 1 message = false convergence (8)</system-out>
    </testcase>
    <testcase classname="nlme.hard" name="covariate_far_from_zero" />
    <testcase classname="nlme.hard" name="random_slope_on_a_calendar_year">
      <failure message="fail: Stopped early. The log-likelihood is -21.81341999, and should be -19.23755978. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/nlme/random_slope_on_a_calendar_year.hard</failure>
    </testcase>
    <testcase classname="nlme.hard" name="large_weights">
      <failure message="fail: Stopped early. The log-likelihood is -22.44821859, and should be -21.41340396. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/nlme/large_weights.hard</failure>
    </testcase>
    <testcase classname="nlme.hard" name="small_weights">
      <failure message="fail: Stopped early. The log-likelihood is 1.899754882, and should be 2.579035423. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/nlme/small_weights.hard</failure>
    </testcase>
    <testcase classname="nlme.hard" name="zero_weight_rows_are_deleted_rows">
      <skipped message="skip: The program cannot state this model: nlme takes variances, so it has no weight of zero." />
    </testcase>
    <testcase classname="nlme.hard" name="groups_far_apart" />
    <testcase classname="nlme.hard" name="continuous_time_in_other_units">
      <system-out>imprecise: Another peak. The log-likelihood at the reported variances is -121.0399332, and should be -120.9291354. The likelihood has several peaks, and the fit is on a lower one.</system-out>
    </testcase>
    <testcase classname="nlme.hard" name="aliased_column_is_dropped">
      <system-out>flagged: Refused. Singularity in backsolve at level 0, block 1</system-out>
    </testcase>
    <testcase classname="nlme.hard" name="many_groups" />
  </testsuite>
  <testsuite name="glmmTMB" tests="88" failures="8" skipped="15">
    <testcase classname="glmmTMB.ordinary" name="legal_data_are_fitted">
      <system-out>flagged: Declared unconverged. Model convergence problem; non-positive-definite Hessian matrix. See vignette('troubleshooting') NaNs produced The warning is deserved: The log-likelihood is nan, and should be -131.6334293.</system-out>
    </testcase>
    <testcase classname="glmmTMB.hard" name="legal_data_are_fitted">
      <system-out>flagged: Declared unconverged. Model convergence problem; singular convergence (7). See vignette('troubleshooting') The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="glmmTMB.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="glmmTMB.ordinary" name="variances_make_a_covariance" />
    <testcase classname="glmmTMB.hard" name="variances_make_a_covariance" />
    <testcase classname="glmmTMB.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="glmmTMB.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="glmmTMB.ordinary" name="coefficients_are_gls" />
    <testcase classname="glmmTMB.hard" name="coefficients_are_gls" />
    <testcase classname="glmmTMB.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="glmmTMB.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="glmmTMB.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="glmmTMB.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="glmmTMB.ordinary" name="blups_belong_to_their_labels" />
    <testcase classname="glmmTMB.hard" name="blups_belong_to_their_labels" />
    <testcase classname="glmmTMB.ordinary" name="parameters_are_counted" />
    <testcase classname="glmmTMB.hard" name="parameters_are_counted" />
    <testcase classname="glmmTMB.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="glmmTMB.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="glmmTMB.ordinary" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="satterthwaite_df_follow_from_the_variances">
      <skipped message="skip: The program does not report `satterthwaite_df`." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="kenward_roger_follows_from_the_variances">
      <skipped message="skip: The program does not report `kenward_roger`." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="glmmTMB.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="glmmTMB.ordinary" name="f_tests_follow_from_their_hypotheses">
      <skipped message="skip: The program does not report `f_tests`." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="f_tests_follow_from_their_hypotheses">
      <skipped message="skip: The program does not report `f_tests`." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="requested_hypotheses_are_tested">
      <skipped message="skip: The program reports no f_tests that can be judged." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="glmmTMB.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="glmmTMB.ordinary" name="fit_is_at_the_maximum" />
    <testcase classname="glmmTMB.hard" name="fit_is_at_the_maximum">
      <system-out>imprecise: Stopped early. The log-likelihood at the reported variances is -17.64354138, and should be -17.63340794. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="glmmTMB.hard" name="oracle_finds_no_higher_peak" />
    <testcase classname="glmmTMB.ordinary" name="estimates_are_those_of_the_maximum" />
    <testcase classname="glmmTMB.hard" name="estimates_are_those_of_the_maximum">
      <system-out>imprecise: Stopped early. The coefficient [t] is -0.0857249898, and should be -0.08520099132. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="fewer_random_effects_never_fit_better" />
    <testcase classname="glmmTMB.ordinary" name="fewer_coefficients_never_fit_better" />
    <testcase classname="glmmTMB.ordinary" name="balanced_fit_is_the_anova" />
    <testcase classname="glmmTMB.ordinary" name="two_sites_give_the_paired_t_test">
      <system-out>flagged: Declared unconverged. Model convergence problem; non-positive-definite Hessian matrix. See vignette('troubleshooting') NaNs produced The warning is deserved: The log-likelihood is nan, and should be -45.34164287.</system-out>
    </testcase>
    <testcase classname="glmmTMB.hard" name="zero_variance_gives_ols">
      <system-out>flagged: Declared unconverged. Model convergence problem; non-positive-definite Hessian matrix. See vignette('troubleshooting') The warning is deserved: The log-likelihood is nan, and should be -136.5997659.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="blups_are_shrunken_means" />
    <testcase classname="glmmTMB.ordinary" name="gls_is_ols_in_complete_designs" />
    <testcase classname="glmmTMB.ordinary" name="interval_for_a_balanced_mean_covers">
      <system-out>imprecise: The coverage is 0.8784403878, and should be 0.95.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="fitted_intercept_is_compound_symmetry" />
    <testcase classname="glmmTMB.ordinary" name="fits_coincide_unless_correlation_is_negative">
      <skipped message="skip: The program cannot state this model: glmmTMB's cs() has a variance for each visit, and its ar1() and ou() have one." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="negative_correlation_fits_better">
      <skipped message="skip: The program cannot state this model: glmmTMB's cs() has a variance for each visit, and its ar1() and ou() have one." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="offsets_leave_the_estimate_unchanged" />
    <testcase classname="glmmTMB.ordinary" name="row_order_is_free">
      <system-out>flagged: Declared unconverged. Model convergence problem; false convergence (8). See vignette('troubleshooting') The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="group_labels_are_free">
      <system-out>flagged: Declared unconverged. Model convergence problem; false convergence (8). See vignette('troubleshooting') The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="joined_labels_do_not_collide">
      <failure message="fail: Fitted another model. The log-likelihood is -77.23235309, and should be -75.50814635. The fit does not follow from its own variances in the model that was asked.">results/validation/counterexamples/glmmTMB/joined_labels_do_not_collide.ordinary</failure>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="column_names_are_free" />
    <testcase classname="glmmTMB.ordinary" name="term_order_is_free" />
    <testcase classname="glmmTMB.ordinary" name="reference_level_is_free" />
    <testcase classname="glmmTMB.ordinary" name="response_is_equivariant">
      <system-out>flagged: Declared unconverged. Model convergence problem; non-positive-definite Hessian matrix. See vignette('troubleshooting') The warning is deserved: The log-likelihood is nan, and should be -200.4065292.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="covariate_units_are_free" />
    <testcase classname="glmmTMB.ordinary" name="covariate_origin_is_free" />
    <testcase classname="glmmTMB.ordinary" name="scale_of_weights_is_free">
      <skipped message="skip: The program cannot state this model: glmmTMB's weights are frequencies, not precisions." />
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="incomplete_rows_are_deleted_rows" />
    <testcase classname="glmmTMB.ordinary" name="nesting_is_unique_ids" />
    <testcase classname="glmmTMB.ordinary" name="gaps_in_time_count">
      <failure message="fail: Fitted another model. The log-likelihood is -4.465623602, and should be -4.357178756. The fit does not follow from its own variances in the model that was asked.">results/validation/counterexamples/glmmTMB/gaps_in_time_count.ordinary</failure>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="direction_of_time_is_free">
      <system-out>flagged: Declared unconverged. Model convergence problem; false convergence (8). See vignette('troubleshooting') The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="glmmTMB.ordinary" name="offset_is_subtracted" />
    <testcase classname="glmmTMB.ordinary" name="computed_terms_are_columns" />
    <testcase classname="glmmTMB.ordinary" name="computed_response_is_a_column" />
    <testcase classname="glmmTMB.ordinary" name="spelling_is_free" />
    <testcase classname="glmmTMB.ordinary" name="factor_of_many_levels" />
    <testcase classname="glmmTMB.ordinary" name="interaction_of_three" />
    <testcase classname="glmmTMB.ordinary" name="slopes_on_crossed_factors" />
    <testcase classname="glmmTMB.ordinary" name="one_large_group" />
    <testcase classname="glmmTMB.ordinary" name="whole_number_response" />
    <testcase classname="glmmTMB.hard" name="response_in_large_units">
      <failure message="fail: Stopped early. The log-likelihood is -1188.262438, and should be -1188.211767. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/glmmTMB/response_in_large_units.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="response_in_small_units">
      <failure message="fail: Misreported variances. The log-likelihood is 172.2988006, and should be 172.0527815. The fit is that of the optimum, but its variances are not.">results/validation/counterexamples/glmmTMB/response_in_small_units.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="response_far_from_zero">
      <system-out>flagged: Declared unconverged. Model convergence problem; non-positive-definite Hessian matrix. See vignette('troubleshooting') NaNs produced The warning is deserved: The log-likelihood is nan, and should be -100.1235618.</system-out>
    </testcase>
    <testcase classname="glmmTMB.hard" name="covariate_in_large_units">
      <failure message="fail: Wrong formula for se. The SE [(Intercept)] is nan, and should be 0.3803964592.">results/validation/counterexamples/glmmTMB/covariate_in_large_units.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="covariate_in_small_units">
      <failure message="fail: Stopped early. The log-likelihood is -154.1252914, and should be -150.8288328. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/glmmTMB/covariate_in_small_units.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="covariate_far_from_zero">
      <failure message="fail: Wrong formula for se. The SE [(Intercept)] is nan, and should be 12847.05162.">results/validation/counterexamples/glmmTMB/covariate_far_from_zero.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="random_slope_on_a_calendar_year">
      <failure message="fail: Stopped early. The log-likelihood is -34.54728183, and should be -34.49643976. The fit agrees with itself, but other parameters have a higher likelihood.">results/validation/counterexamples/glmmTMB/random_slope_on_a_calendar_year.hard</failure>
    </testcase>
    <testcase classname="glmmTMB.hard" name="large_weights">
      <skipped message="skip: The program cannot state this model: glmmTMB's weights are frequencies, not precisions." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="small_weights">
      <skipped message="skip: The program cannot state this model: glmmTMB's weights are frequencies, not precisions." />
    </testcase>
    <testcase classname="glmmTMB.hard" name="zero_weight_rows_are_deleted_rows">
      <skipped message="skip: Declared unconverged. Model convergence problem; false convergence (8). See vignette('troubleshooting')" />
    </testcase>
    <testcase classname="glmmTMB.hard" name="groups_far_apart" />
    <testcase classname="glmmTMB.hard" name="continuous_time_in_other_units">
      <system-out>flagged: Declared unconverged. Model convergence problem; false convergence (8). See vignette('troubleshooting') The oracle finds no failure in its numbers.</system-out>
    </testcase>
    <testcase classname="glmmTMB.hard" name="aliased_column_is_dropped">
      <system-out>flagged: Refused. NA/NaN gradient evaluation</system-out>
    </testcase>
    <testcase classname="glmmTMB.hard" name="many_groups">
      <system-out>imprecise: Stopped early. The coefficient [(Intercept)] is 2.734913929, and should be 2.734925892. The fit agrees with itself, but other parameters have a higher likelihood.</system-out>
    </testcase>
  </testsuite>
  <testsuite name="mmrm" tests="88" failures="1" skipped="23">
    <testcase classname="mmrm.ordinary" name="legal_data_are_fitted" />
    <testcase classname="mmrm.hard" name="legal_data_are_fitted">
      <system-out>flagged: Refused. No optimizer led to a successful model fit. Please try to use a different covariance structure or other covariates.</system-out>
    </testcase>
    <testcase classname="mmrm.ordinary" name="n_obs_counts_the_rows_used" />
    <testcase classname="mmrm.hard" name="n_obs_counts_the_rows_used" />
    <testcase classname="mmrm.ordinary" name="variances_make_a_covariance" />
    <testcase classname="mmrm.hard" name="variances_make_a_covariance" />
    <testcase classname="mmrm.ordinary" name="loglik_follows_from_the_variances" />
    <testcase classname="mmrm.hard" name="loglik_follows_from_the_variances" />
    <testcase classname="mmrm.ordinary" name="coefficients_are_gls" />
    <testcase classname="mmrm.hard" name="coefficients_are_gls" />
    <testcase classname="mmrm.ordinary" name="standard_errors_follow_from_the_variances" />
    <testcase classname="mmrm.hard" name="standard_errors_follow_from_the_variances" />
    <testcase classname="mmrm.ordinary" name="vcov_follows_from_the_variances" />
    <testcase classname="mmrm.hard" name="vcov_follows_from_the_variances" />
    <testcase classname="mmrm.ordinary" name="blups_belong_to_their_labels">
      <skipped message="skip: The program does not report `blups`." />
    </testcase>
    <testcase classname="mmrm.hard" name="blups_belong_to_their_labels">
      <skipped message="skip: The program does not report `blups`." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="parameters_are_counted" />
    <testcase classname="mmrm.hard" name="parameters_are_counted" />
    <testcase classname="mmrm.ordinary" name="criteria_follow_from_the_loglik" />
    <testcase classname="mmrm.hard" name="criteria_follow_from_the_loglik" />
    <testcase classname="mmrm.ordinary" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="mmrm.hard" name="singular_means_on_the_boundary">
      <skipped message="skip: The program does not report `singular`." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="mmrm.hard" name="satterthwaite_df_follow_from_the_variances" />
    <testcase classname="mmrm.ordinary" name="kenward_roger_follows_from_the_variances" />
    <testcase classname="mmrm.hard" name="kenward_roger_follows_from_the_variances" />
    <testcase classname="mmrm.ordinary" name="t_tests_follow_from_the_estimates" />
    <testcase classname="mmrm.hard" name="t_tests_follow_from_the_estimates" />
    <testcase classname="mmrm.ordinary" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="mmrm.hard" name="f_tests_follow_from_their_hypotheses" />
    <testcase classname="mmrm.ordinary" name="requested_hypotheses_are_tested" />
    <testcase classname="mmrm.ordinary" name="intervals_follow_from_the_estimates" />
    <testcase classname="mmrm.hard" name="intervals_follow_from_the_estimates" />
    <testcase classname="mmrm.ordinary" name="fit_is_at_the_maximum" />
    <testcase classname="mmrm.hard" name="fit_is_at_the_maximum">
      <system-out>imprecise: Another peak. The log-likelihood at the reported variances is -87.53181933, and should be -86.39882284. The likelihood has several peaks, and the fit is on a lower one.</system-out>
    </testcase>
    <testcase classname="mmrm.ordinary" name="oracle_finds_no_higher_peak" />
    <testcase classname="mmrm.hard" name="oracle_finds_no_higher_peak">
      <system-out>imprecise: Another peak. The log-likelihood at the reported variances is -87.53181933, and should be -86.39882284. The likelihood has several peaks, and the fit is on a lower one.</system-out>
    </testcase>
    <testcase classname="mmrm.ordinary" name="estimates_are_those_of_the_maximum" />
    <testcase classname="mmrm.hard" name="estimates_are_those_of_the_maximum">
      <system-out>imprecise: Another peak. The coefficient [x] is -7.559663712, and should be -3.644236789. The likelihood has several peaks, and the fit is on a lower one.</system-out>
    </testcase>
    <testcase classname="mmrm.ordinary" name="fewer_random_effects_never_fit_better">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="fewer_coefficients_never_fit_better" />
    <testcase classname="mmrm.ordinary" name="balanced_fit_is_the_anova">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="two_sites_give_the_paired_t_test">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.hard" name="zero_variance_gives_ols">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="blups_are_shrunken_means">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="gls_is_ols_in_complete_designs">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="interval_for_a_balanced_mean_covers">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="fitted_intercept_is_compound_symmetry">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="fits_coincide_unless_correlation_is_negative">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.hard" name="negative_correlation_fits_better">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="offsets_leave_the_estimate_unchanged">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="row_order_is_free" />
    <testcase classname="mmrm.ordinary" name="group_labels_are_free" />
    <testcase classname="mmrm.ordinary" name="joined_labels_do_not_collide">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="column_names_are_free" />
    <testcase classname="mmrm.ordinary" name="term_order_is_free" />
    <testcase classname="mmrm.ordinary" name="reference_level_is_free" />
    <testcase classname="mmrm.ordinary" name="response_is_equivariant" />
    <testcase classname="mmrm.ordinary" name="covariate_units_are_free" />
    <testcase classname="mmrm.ordinary" name="covariate_origin_is_free" />
    <testcase classname="mmrm.ordinary" name="scale_of_weights_is_free" />
    <testcase classname="mmrm.ordinary" name="incomplete_rows_are_deleted_rows">
      <system-out>flagged: Refused. time points have to be unique for each subject, detected following duplicates in data: g visit. 2 h c 23 h a 25 g b</system-out>
    </testcase>
    <testcase classname="mmrm.ordinary" name="nesting_is_unique_ids">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="gaps_in_time_count" />
    <testcase classname="mmrm.ordinary" name="direction_of_time_is_free" />
    <testcase classname="mmrm.ordinary" name="offset_is_subtracted">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="computed_terms_are_columns" />
    <testcase classname="mmrm.ordinary" name="computed_response_is_a_column" />
    <testcase classname="mmrm.ordinary" name="spelling_is_free" />
    <testcase classname="mmrm.ordinary" name="factor_of_many_levels" />
    <testcase classname="mmrm.ordinary" name="interaction_of_three" />
    <testcase classname="mmrm.ordinary" name="slopes_on_crossed_factors">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="one_large_group">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.ordinary" name="whole_number_response" />
    <testcase classname="mmrm.hard" name="response_in_large_units" />
    <testcase classname="mmrm.hard" name="response_in_small_units">
      <system-out>flagged: Refused. non-finite value supplied by optim</system-out>
    </testcase>
    <testcase classname="mmrm.hard" name="response_far_from_zero">
      <failure message="fail: Fitted another model. The log-likelihood is -8.5, and should be -8.770591853. The fit does not follow from its own variances in the model that was asked.">results/validation/counterexamples/mmrm/response_far_from_zero.hard</failure>
    </testcase>
    <testcase classname="mmrm.hard" name="covariate_in_large_units" />
    <testcase classname="mmrm.hard" name="covariate_in_small_units" />
    <testcase classname="mmrm.hard" name="covariate_far_from_zero">
      <system-out>imprecise: Inaccurate loglik. The log-likelihood is 17.96056851, and should be 17.95978838.</system-out>
    </testcase>
    <testcase classname="mmrm.hard" name="random_slope_on_a_calendar_year">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.hard" name="large_weights" />
    <testcase classname="mmrm.hard" name="small_weights" />
    <testcase classname="mmrm.hard" name="zero_weight_rows_are_deleted_rows">
      <system-out>flagged: Refused. negative log-likelihood is NaN at starting parameter values</system-out>
    </testcase>
    <testcase classname="mmrm.hard" name="groups_far_apart">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
    <testcase classname="mmrm.hard" name="continuous_time_in_other_units">
      <system-out>flagged: Refused. No optimizer led to a successful model fit. Please try to use a different covariance structure or other covariates.</system-out>
    </testcase>
    <testcase classname="mmrm.hard" name="aliased_column_is_dropped" />
    <testcase classname="mmrm.hard" name="many_groups">
      <skipped message="skip: The program cannot state this model: mmrm has no random terms, and needs a residual structure." />
    </testcase>
  </testsuite>
</testsuites>
