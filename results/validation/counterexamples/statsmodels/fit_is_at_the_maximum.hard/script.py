import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['t'] = [float(c or 'nan') for c in file['t']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['f'] = pd.Categorical([c or None for c in file['f']]).set_categories(['a', 'b', 'c'])
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + f + x', d, groups='g', re_formula='1 + t')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -58.78221378, from 29 rows
#   (Intercept): 0.2507231, SE 0.5930791
#   fb: -1.278477, SE 0.5098222
#   fc: -0.6588785, SE 0.503585
#   x: 1.878188, SE 0.2035971
#   covariance of (Intercept), t in g: 0.9382194 3.987352 3.987352 16.9459
#   residual variance: 0.743132
