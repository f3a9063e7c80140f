import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'b', 'c'])

model = smf.mixedlm('y ~ 0 + f', d, groups='g', re_formula='1 + t')
fit = model.fit(reml=True)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -148.2185212, from 38 rows
#   fa: -7.732413, SE 9.492949
#   fb: -17.654, SE 9.615165
#   fc: -0.6092952, SE 9.529565
#   covariance of (Intercept), t in g: 560.4148 12.49828 12.49828 0.2787345
#   residual variance: 117.638
